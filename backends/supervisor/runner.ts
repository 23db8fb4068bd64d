import { type ChildProcess, spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import { posix } from 'node:path';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Assignment, Command, Exit } from './messages.js';
import { runnerArgs } from './perl.js';
import { identify, type ProcessId, type ProcessRow, processTable, sendSignal, withDescendants } from './processes.js';
import { RunnerReport, type RunnerStatus } from './protocol.js';

const END_WAIT_MS = 6000;

export interface RunnerHooks {
  onPhase(): void;
  /** The runner has gone, or its report is void. */
  onBroken(): void;
  /** What the runner or its sandbox printed about itself. */
  onStderr(bytes: Uint8Array): void;
}

/**
 * The supervisor's end of the runner: orders go to its standard input, and its report comes on descriptor 3. It gets
 * the task's standard input as descriptor 4, so that each phase reads on where the last one stopped.
 */
export class Runner {
  readonly id: ProcessId | null;
  readonly #assignment: Assignment;
  readonly #child: ChildProcess;
  readonly #closed: Promise<void>;
  readonly #report = new RunnerReport();
  readonly #waiting = new Map<number, (exit: Exit) => void>();
  readonly #groups = new Set<number>();

  constructor(assignment: Assignment, hooks: RunnerHooks) {
    const { runner, user, stdinFile = '/dev/null' } = assignment;
    const [program = '', ...args] = [...runner.wrapper, runner.perl, ...runnerArgs(user)];
    this.#assignment = assignment;
    this.#child = spawn(program, args, {
      env: {},
      stdio: ['pipe', 'ignore', 'pipe', 'pipe', openSync(stdinFile, 'r')],
    });
    this.id = (this.#child.pid && identify(this.#child.pid)) || null;
    this.#closed = new Promise((resolve) => this.#child.on('close', () => resolve()));
    for (const event of ['error', 'exit']) this.#child.on(event, hooks.onBroken);
    this.#child.stdin?.on('error', hooks.onBroken);
    this.#child.stderr?.on('data', hooks.onStderr);
    (this.#child.stdio[3] as Readable).on('data', (bytes: Buffer) => {
      for (const line of this.#report.push(bytes)) {
        if (line.type === 'phase') hooks.onPhase();
        if (line.type === 'open') this.#groups.add(line.group);
        if (line.type !== 'close') continue;
        this.#waiting.get(line.command)?.(line.exit);
        this.#waiting.delete(line.command);
      }
      if (this.#report.isVoid) hooks.onBroken();
    });
  }

  nextPhase(): void {
    this.#report.asked.phases++;
    this.#child.stdin?.write('phase\n');
  }

  /** Starts a command that writes to the two named pipes. If the runner breaks, this never settles. */
  run({ argv, env, cwd = this.#assignment.workdir ?? '.' }: Command, pipes: readonly string[]): Promise<Exit> {
    const { workspace, pipesDir } = this.#assignment.runner;
    const folder = posix.resolve(workspace, cwd);
    const variables = Object.entries({ ...this.#assignment.env, PWD: folder, ...env }).map(
      ([name, value]) => `${name}=${value}`,
    );
    const places = [...pipes.map((name) => `${pipesDir}/${name}`), folder];
    const fields = [...places, String(argv.length), ...argv, ...variables];
    this.#child.stdin?.write(`run ${fields.map((field) => Buffer.from(field).toString('hex')).join(' ')}\n`);
    return new Promise((resolve) => this.#waiting.set(this.#report.asked.commands++, resolve));
  }

  /** The task's live processes. The runner is spared, so that it can say how they ended. */
  taskProcesses(): number[] {
    const pid = this.id?.pid;
    const isSandboxed = this.#assignment.runner.wrapper.length > 0;
    const isRunner = (row: ProcessRow): boolean => row.pid === pid || (isSandboxed && row.parent === pid);
    return this.#descendants().flatMap((row) => (isRunner(row) ? [] : row.pid));
  }

  /** The task's live processes and the runner's. */
  allProcesses(): number[] {
    return this.#descendants().map(({ pid }) => pid);
  }

  /** Asks for the last line, and gives its status if the whole report is valid. */
  async end(): Promise<RunnerStatus | undefined> {
    this.#child.stdin?.write('end\n');
    // The task may have stopped its parent.
    if (this.id && this.#child.exitCode === null && this.#child.signalCode === null) sendSignal(this.id.pid, 'SIGCONT');
    await Promise.race([this.#closed, sleep(END_WAIT_MS, undefined, { ref: false })]);
    return this.#report.status;
  }

  #descendants(): ProcessRow[] {
    const table = processTable();
    const live = new Set(table.map(({ pid }) => pid));
    // With no subreaper an orphan is known only by its group. A group with a live leader that is not our
    // descendant has reused the number.
    const isOrphan = (row: ProcessRow): boolean =>
      process.platform !== 'linux' && this.#groups.has(row.group) && !live.has(row.group);
    return withDescendants(table, (row) => row.parent === process.pid || isOrphan(row));
  }
}
