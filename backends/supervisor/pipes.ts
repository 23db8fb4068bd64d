import { execFileSync } from 'node:child_process';
import { closeSync, constants, fchownSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import { createMasker } from '../mask.js';
import { STREAMS, type Stream } from '../protocol/folder.js';
import { controlFiles } from './control-folder.js';
import { writeFrames } from './frames.js';
import type { Assignment } from './messages.js';
import { Pipe } from './pipe.js';
import type { Spool } from './spool.js';

/** Running `mkfifo` costs more than a short command does, so a task with many commands makes its FIFOs in batches. */
const MAX_BATCH = 64;

/** Gets a command's masked output. The bytes are valid only during the call. */
export type Listener = (stream: Stream, bytes: Uint8Array) => void;

/** Carries output from commands to the spool, and input to them. They are FIFOs, since `>/dev/stderr` fails on Node's own sockets. */
export class Pipes {
  readonly #assignment: Assignment;
  readonly #spool: Spool;
  readonly #open = new Set<Pipe>();
  readonly #spare: string[] = [];
  #count = 0;

  constructor(assignment: Assignment, spool: Spool) {
    this.#assignment = assignment;
    this.#spool = spool;
  }

  /** Makes one command's pair. Once the command has exited, `settle` delivers the last of what it wrote. */
  open(listener?: Listener): { readonly names: readonly string[]; settle(): void } {
    const { masked, user } = this.#assignment;
    const names: string[] = [];
    let current = listener;
    const pair = STREAMS.map((stream) => {
      const name = this.#take();
      names.push(name);
      const pipe = new Pipe(this.#pathOf(name), createMasker(masked), {
        deliver: (bytes) => {
          writeFrames(this.#spool, stream, bytes);
          current?.(stream, bytes);
        },
        hasRoom: () => this.#spool.makeRoom(),
        onClose: () => this.#open.delete(pipe),
      });
      if (user) fchownSync(pipe.fd, user.uid, user.gid);
      this.#open.add(pipe);
      return pipe;
    });
    return {
      names,
      settle() {
        for (const pipe of pair) pipe.drain();
        current = undefined;
      },
    };
  }

  /** Makes a command's input. Call `onOpen` once the runner has its end, and end the stream no sooner. */
  openInput(): { readonly name: string; readonly stream: Socket; onOpen(): void } {
    const name = this.#take();
    const path = this.#pathOf(name);
    // A FIFO with no reader cannot be opened for writing.
    const placeholder = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stream = new Socket({ fd: openSync(path, constants.O_WRONLY), readable: false, writable: true });
    // A command need not read its input. A write that fails is told by its own callback.
    stream.on('error', () => {});
    return {
      name,
      stream,
      onOpen() {
        closeSync(placeholder);
        rmSync(path, { force: true, recursive: true });
      },
    };
  }

  /** Takes what is left, once no writer lives. */
  close(): void {
    for (const pipe of this.#open) {
      pipe.drain();
      pipe.close();
    }
  }

  #pathOf(name: string): string {
    return join(controlFiles(this.#assignment.controlDir).pipes, name);
  }

  #take(): string {
    if (this.#spare.length === 0) {
      const length = Math.min(Math.max(this.#count, STREAMS.length), MAX_BATCH);
      const names = Array.from({ length }, () => String(this.#count++));
      execFileSync('mkfifo', ['-m', '600', ...names], { cwd: this.#pathOf('.'), stdio: 'pipe' });
      this.#spare.push(...names);
    }
    return this.#spare.shift() ?? '';
  }
}
