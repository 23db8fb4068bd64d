import type { OutputChunk } from '../host.js';
import { NOTE_PREFIX } from './supervisor.js';

type Stream = OutputChunk['stream'];

/**
 * A line that the supervisor wrote to the log, without its prefix. A task can write such a line too, so a note alone
 * proves nothing.
 */
export interface Note {
  readonly stream: Stream;
  readonly note: string;
}

const HEADER_BYTES = 8;
const PREFIX = Buffer.from(NOTE_PREFIX);
const MAX_NOTE_BYTES = 2 ** 20;
const NOTHING: Buffer = Buffer.alloc(0);

/** Takes apart the engine's stream, in which each frame starts with its stream's number and its length. */
export async function* framesOf(source: AsyncIterable<Buffer>): AsyncGenerator<OutputChunk> {
  let held = NOTHING;
  for await (const piece of source) {
    held = Buffer.concat([held, piece]);
    while (held.length >= HEADER_BYTES) {
      const kind = held.readUInt32LE(0);
      const end = HEADER_BYTES + held.readUInt32BE(4);
      if (kind > 3) throw new Error('The engine sent output in an unknown format.');
      if (held.length < end) break;
      const bytes = held.subarray(HEADER_BYTES, end);
      held = held.subarray(end);
      if (kind === 3) throw new Error(`The engine cannot read the output: ${bytes}`);
      yield { stream: kind === 2 ? 'stderr' : 'stdout', bytes };
    }
  }
  if (held.length > 0) throw new Error("The engine's output was cut short.");
}

/** Separates the supervisor's notes from the task's output, wherever the frames were cut. */
export class NoteSplitter {
  readonly #held: Record<Stream, Buffer> = { stdout: NOTHING, stderr: NOTHING };

  *push({ stream, bytes }: OutputChunk): Generator<OutputChunk | Note> {
    let rest = Buffer.concat([this.#held[stream], bytes]);
    for (let at = rest.indexOf(PREFIX); at !== -1; at = rest.indexOf(PREFIX)) {
      if (at > 0) yield { stream, bytes: rest.subarray(0, at) };
      const end = rest.indexOf('\n', at);
      if (end === -1) {
        this.#held[stream] = rest.subarray(at, at + MAX_NOTE_BYTES);
        return;
      }
      yield { stream, note: rest.toString('utf8', at + PREFIX.length, end) };
      rest = rest.subarray(end + 1);
    }
    const last = rest.lastIndexOf(PREFIX.subarray(0, 1));
    const mayBecomeNote = last !== -1 && PREFIX.subarray(0, rest.length - last).equals(rest.subarray(last));
    const upTo = mayBecomeNote ? last : rest.length;
    this.#held[stream] = rest.subarray(upTo);
    if (upTo > 0) yield { stream, bytes: rest.subarray(0, upTo) };
  }

  /** Gives the bytes that were held back because they looked like the start of a note. */
  *end(): Generator<OutputChunk> {
    for (const stream of ['stdout', 'stderr'] as const) {
      const bytes = this.#held[stream];
      if (bytes.length > 0 && bytes.length < PREFIX.length) yield { stream, bytes };
    }
  }
}

export async function* notesOf(frames: AsyncIterable<OutputChunk>): AsyncGenerator<Note> {
  const splitter = new NoteSplitter();
  for await (const frame of frames) {
    for (const part of splitter.push(frame)) if ('note' in part) yield part;
  }
}
