import { execFileSync } from 'node:child_process';
import { fchownSync } from 'node:fs';
import { join } from 'node:path';
import { createMasker } from '../mask.js';
import { controlFiles } from './control.js';
import type { Assignment } from './messages.js';
import { Pipe } from './pipe.js';
import { type Spool, STREAMS, type Stream } from './spool.js';

/** Gets a command's masked output. The bytes are valid only during the call. */
export type Listener = (stream: Stream, bytes: Uint8Array) => void;

/** Carries output from commands to the spool. They are FIFOs, since `>/dev/stderr` fails on Node's own sockets. */
export class Pipes {
  readonly #assignment: Assignment;
  readonly #spool: Spool;
  readonly #open = new Set<Pipe>();
  #count = 0;

  constructor(assignment: Assignment, spool: Spool) {
    this.#assignment = assignment;
    this.#spool = spool;
  }

  /** Makes one command's pair. Once the command has exited, `settle` delivers the last of what it wrote. */
  open(listener?: Listener): { readonly names: readonly string[]; settle(): void } {
    const { controlDir, masked, user } = this.#assignment;
    const number = this.#count++;
    const nameOf = (stream: Stream): string => `${number}.${stream}`;
    const pathOf = (stream: Stream): string => join(controlFiles(controlDir).pipes, nameOf(stream));
    execFileSync('mkfifo', ['-m', '600', ...STREAMS.map(pathOf)], { stdio: 'pipe' });
    let current = listener;
    const pair = STREAMS.map((stream) => {
      const pipe = new Pipe(pathOf(stream), createMasker(masked), {
        deliver: (bytes) => {
          this.#spool.write(stream, bytes);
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
      names: STREAMS.map(nameOf),
      settle() {
        for (const pipe of pair) pipe.drain();
        current = undefined;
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
}
