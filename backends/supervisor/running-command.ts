import type { Socket } from 'node:net';
import { join } from 'node:path';
import type { Offsets } from '../protocol/control.js';
import { STREAMS, type Stream } from '../protocol/folder.js';
import type { ResultText } from '../protocol/status.js';
import type { CommandFolder } from './command-folder.js';
import type { OrderedCommand } from './messages.js';
import type { Pipes } from './pipes.js';
import { signalName } from './processes.js';
import type { Runner } from './runner.js';
import { Spool } from './spool.js';
import { MAX_TIMER_MS, type Timeline } from './timeline.js';
import { GRACE_MS, stopTree } from './tree.js';

/** With the first, each stream of a command keeps this many of its latest segments. */
const TAIL_SEGMENTS = 3;
/** The longest wait for news, which is also how long the connection of a reader that has died is kept. */
const MAX_WAIT_MS = 30_000;

export interface Surroundings {
  readonly timeline: Timeline;
  readonly pipes: Pipes;
  readonly runner: Runner;
}

/** One command of an interactive task, from its start until its result is on disk. */
export class RunningCommand {
  readonly ended: Promise<void>;
  hasExited = false;
  /** Each stream has a spool of its own, so that a flood on one does not push out the end of the other. */
  readonly #spools: Record<Stream, Spool>;
  readonly #waiters = new Set<() => void>();
  /** Settles once the command has started, with the scan for its processes. */
  readonly #scan: Promise<() => number[]>;
  readonly #input: Socket | undefined;
  readonly #takesWrites: boolean;
  #stopping: { readonly cause: 'killed' | 'timed-out'; readonly done: Promise<unknown> } | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(command: OrderedCommand, mark: number, folder: CommandFolder, { timeline, pipes, runner }: Surroundings) {
    const { stdin, timeoutMs } = command;
    const spoolOf = (stream: Stream): Spool => new Spool(join(folder.path, stream), TAIL_SEGMENTS);
    this.#spools = { stdout: spoolOf('stdout'), stderr: spoolOf('stderr') };
    const output = pipes.open((stream, bytes) => this.#keep(stream, bytes));
    const input = stdin && pipes.openInput();
    this.#input = input?.stream;
    this.#takesWrites = stdin?.isOpen === true;
    let onOpen = (_group: number): void => {};
    this.#scan = new Promise<number>((resolve) => {
      onOpen = resolve;
    }).then((group) => {
      input?.onOpen();
      if (!this.#takesWrites) this.#input?.end(stdin?.bytes ?? '', 'base64');
      return runner.scanOf(mark, group);
    });
    if (timeoutMs) this.#timeOutIn(timeoutMs);
    this.ended = runner
      .run(command, output.names, { mark, stdin: input?.name, onOpen })
      .then(async ({ exitCode, signal }) => {
        this.hasExited = true;
        clearTimeout(this.#timer);
        const cause = this.#stopping?.cause ?? (timeline.isOver() ? 'task-ended' : 'exited');
        await this.#stopping?.done;
        this.#input?.destroy();
        output.settle();
        const spools = Object.values(this.#spools);
        for (const spool of spools) spool.close();
        const status = signal === null ? (`exit-${exitCode ?? 0}` as const) : signalName(signal);
        const result: ResultText = `${status} ${cause}${spools.some(({ hasLost }) => hasLost) ? ' incomplete' : ''}`;
        folder.writeOnce('result', result);
        this.#wake();
      });
  }

  /** Waits up to `waitMs` for output after these offsets, or for the result. */
  async news(offsets: Offsets, waitMs: number): Promise<void> {
    if (STREAMS.some((stream, index) => this.#spools[stream].position > (offsets[index] ?? 0))) return;
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(waitMs, MAX_WAIT_MS));
      this.#waiters.add(wake);
    });
  }

  /** Settles once the pipe has taken the bytes, so a command that reads slowly holds its writer back. */
  async write(bytes: string | null): Promise<boolean> {
    await this.#scan;
    const input = this.#input;
    if (!this.#takesWrites || !input?.writable) return false;
    if (bytes !== null) {
      // Node gives no error for a write that the command's exit has cut off.
      return new Promise((resolve) => input.write(bytes, 'base64', (error) => resolve(!error && !input.destroyed)));
    }
    input.end();
    return true;
  }

  /** Ends the command and all that it has started. The first cause stands. */
  stop(cause: 'killed' | 'timed-out'): Promise<void> {
    this.#stopping ??= { cause, done: this.#scan.then((scan) => stopTree(scan, GRACE_MS)) };
    return this.ended;
  }

  #timeOutIn(ms: number): void {
    const next = (): void => (ms > MAX_TIMER_MS ? this.#timeOutIn(ms - MAX_TIMER_MS) : void this.stop('timed-out'));
    this.#timer = setTimeout(next, Math.min(ms, MAX_TIMER_MS));
  }

  #keep(stream: Stream, bytes: Uint8Array): void {
    if (bytes.length === 0) return;
    this.#spools[stream].write(bytes);
    this.#spools[stream].makeRoom();
    this.#wake();
  }

  #wake(): void {
    for (const wake of this.#waiters) wake();
  }
}
