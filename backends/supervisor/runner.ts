import { type ChildProcess, spawn } from 'node:child_process';
import { openSync } from 'node:fs';
import { posix } from 'node:path';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Exit } from '../protocol/status.js';
import type { Assignment, Command } from './messages.js';
import { runnerArgs } from './perl.js';
import {
  identify,
  type ProcessId,
  type ProcessRow,
  processTable,
  readProc,
  sendSignal,
  withDescendants,
} from './processes.js';
import { RunnerReport, type RunnerStatus } from './runner-report.js';

const END_WAIT_MS = 6000;

export interface RunnerHooks {
  onPhase(): void;
  /** The runner has gone, or its report is void. */
  onBroken(): void;
  /** What the runner or its sandbox printed about itself. */
  onStderr(bytes: Uint8Array): void;
}

/** What a command of an interactive task has, and a phase has not. */
interface Extras {
  /** A number by which its processes can be found. */
  readonly mark: number;
  /** The name of the pipe that is its standard input. */
  readonly stdin?: string;
  /** It has started, in this process group as the runner numbers them. */
  onOpen(group: number): void;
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
  readonly #waiting = new Map<number, { onOpen?(group: number): void; onClose(exit: Exit): void }>();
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
        if (line.type === 'open') {
          if (process.platform !== 'linux') this.#groups.add(line.group);
          this.#waiting.get(line.command)?.onOpen?.(line.group);
        }
        if (line.type !== 'close') continue;
        this.#waiting.get(line.command)?.onClose(line.exit);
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
  run(
    { argv, env, cwd = this.#assignment.workdir ?? '.' }: Command,
    pipes: readonly string[],
    extras?: Extras,
  ): Promise<Exit> {
    const { workspace, pipesDir } = this.#assignment.runner;
    const folder = posix.resolve(workspace, cwd);
    const variables = Object.entries({ ...this.#assignment.env, PWD: folder, ...env }).map(
      ([name, value]) => `${name}=${value}`,
    );
    const places = [extras?.stdin, ...pipes].map((name) => (name ? `${pipesDir}/${name}` : ''));
    const fields = [String(extras?.mark ?? 0), ...places, folder, String(argv.length), ...argv, ...variables];
    this.#child.stdin?.write(`run ${fields.map((field) => Buffer.from(field).toString('hex')).join(' ')}\n`);
    return new Promise((onClose) =>
      this.#waiting.set(this.#report.asked.commands++, { onOpen: extras?.onOpen, onClose }),
    );
  }

  /** The task's live processes. The runner is spared, so that it can say how they ended. */
  taskProcesses(): number[] {
    return this.#taskRows().map(({ pid }) => pid);
  }

  /** Gives a scan for one command's processes: those with its mark or in its group, and all that they have started. */
  scanOf(mark: number, group?: number): () => number[] {
    const marked = new RegExp(`^Max file locks +${mark} `, 'm');
    const groupOf = (row: ProcessRow): number =>
      this.#isSandboxed ? Number(/^NSpgid:\t\d+\t(\d+)/m.exec(readProc(row.pid, 'status') ?? '')?.[1]) : row.group;
    let found: ProcessRow[] = [];
    return () => {
      const known = new Map(found.map(({ pid, start }) => [pid, start]));
      found = withDescendants(
        this.#taskRows(),
        (row) =>
          known.get(row.pid) === row.start || groupOf(row) === group || marked.test(readProc(row.pid, 'limits') ?? ''),
      );
      return found.map(({ pid }) => pid);
    };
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

  get #isSandboxed(): boolean {
    return this.#assignment.runner.wrapper.length > 0;
  }

  #taskRows(): ProcessRow[] {
    const pid = this.id?.pid;
    return this.#descendants().filter((row) => row.pid !== pid && !(this.#isSandboxed && row.parent === pid));
  }

  #descendants(): ProcessRow[] {
    const table = processTable();
    const live = new Set(table.map(({ pid }) => pid));
    // With no subreaper an orphan is known only by its group. A group with a live leader that is not our
    // descendant has reused the number.
    const isOrphan = (row: ProcessRow): boolean => this.#groups.has(row.group) && !live.has(row.group);
    return withDescendants(table, (row) => row.parent === process.pid || isOrphan(row));
  }
}
