import { closeSync, constants, ftruncateSync, lstatSync, openSync, rmSync, writevSync } from 'node:fs';
import { join } from 'node:path';
import { readSmallFile } from './control.js';

/** A frame is one byte for the index of its stream, four for its length, and then the output. */
export const STREAMS = ['stdout', 'stderr'] as const;
export const HEADER_BYTES = 5;
export const MAX_FRAME_BYTES = 2 ** 18;
const SEGMENT_BYTES = 4 * 2 ** 20;
/** A reader that has not asked for this long no longer holds the task back. */
const READER_TIMEOUT_MS = 5000;

export type Stream = (typeof STREAMS)[number];

/**
 * Keeps output in a folder within a bound, in files that are named by the position of their first byte. The first
 * segment stays for good, and so do the latest `tailSegments`. A reader that is to get everything writes its position
 * to `readerFile` each time it asks for more.
 */
export class Spool {
  /** Some output could not be written. */
  hasLost = false;
  readonly #dir: string;
  readonly #tailSegments: number;
  readonly #readerFile: string | undefined;
  readonly #starts: number[] = [];
  #fd: number | undefined;
  #position = 0;
  #reader = { changedAt: 0, seenAt: performance.now() };

  constructor(dir: string, tailSegments: number, readerFile?: string) {
    this.#dir = dir;
    this.#tailSegments = tailSegments;
    this.#readerFile = readerFile;
  }

  get position(): number {
    return this.#position;
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }

  write(stream: Stream, bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; at += MAX_FRAME_BYTES) {
      try {
        this.#append(stream, bytes.subarray(at, at + MAX_FRAME_BYTES));
      } catch {
        // The outcome does not depend on output. After a full disk or a removed folder, the output is lost and the
        // supervisor goes on keeping the deadline.
        this.hasLost = true;
      }
    }
  }

  /**
   * Deletes the old segments that no live reader needs. False while a reader still needs more than the spool should
   * hold.
   */
  makeRoom(): boolean {
    while (this.#starts.length > 1 + this.#tailSegments) {
      const [, oldest = 0, next = 0] = this.#starts;
      if (this.#isReaderBefore(next)) return false;
      rmSync(join(this.#dir, String(oldest)), { force: true, recursive: true });
      this.#starts.splice(1, 1);
    }
    return true;
  }

  #append(stream: Stream, bytes: Uint8Array): void {
    if (this.#fd === undefined || this.#position - (this.#starts.at(-1) ?? 0) >= SEGMENT_BYTES) {
      const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL;
      const fd = openSync(join(this.#dir, String(this.#position)), flags, 0o600);
      this.close();
      this.#fd = fd;
      this.#starts.push(this.#position);
    }
    const header = Buffer.alloc(HEADER_BYTES, STREAMS.indexOf(stream));
    header.writeUInt32BE(bytes.length, 1);
    const offset = this.#position - (this.#starts.at(-1) ?? 0);
    const written = writevSync(this.#fd, [header, bytes], offset);
    if (written === HEADER_BYTES + bytes.length) this.#position += written;
    else {
      this.hasLost = true;
      ftruncateSync(this.#fd, offset);
    }
  }

  #isReaderBefore(position: number): boolean {
    if (this.#readerFile === undefined) return false;
    const stats = lstatSync(this.#readerFile, { throwIfNoEntry: false });
    if (stats && stats.ctimeMs !== this.#reader.changedAt) {
      this.#reader = { changedAt: stats.ctimeMs, seenAt: performance.now() };
    }
    const read = Number(readSmallFile(this.#readerFile, 32) ?? 0);
    return read < position && performance.now() - this.#reader.seenAt < READER_TIMEOUT_MS;
  }
}
