import {
  closeSync,
  constants,
  ftruncateSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmSync,
  writevSync,
} from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import { ORIGIN, type SpoolFile } from '../protocol/folder.js';
import { readPart } from './control-folder.js';

const SEGMENT_BYTES = 4 * 2 ** 20;
/** A reader that has not asked for this long no longer holds the task back. */
const READER_TIMEOUT_MS = 5000;

/**
 * Keeps output in a folder within a bound, in the protocol's form. The first segment stays for good, and so do the
 * latest `tailSegments`. A reader that is to get everything writes its position to `readerFile` each time it asks for more.
 */
export class Spool {
  /** Some output could not be written. */
  hasLost = false;
  readonly #dir: string;
  readonly #tailSegments: number;
  readonly #readerFile: string | undefined;
  readonly #starts: number[] = [];
  #hasGap = false;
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

  /** Writes all of the pieces, or none. */
  write(...pieces: Uint8Array[]): void {
    try {
      this.#append(pieces);
    } catch {
      // The outcome does not depend on output. After a full disk or a removed folder, the output is lost and the
      // supervisor goes on keeping the deadline.
      this.hasLost = true;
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
      rmSync(this.#pathOf(oldest), { force: true, recursive: true });
      this.#hasGap ||= tryMkdir(this.#pathOf(oldest));
      this.#starts.splice(1, 1);
    }
    return true;
  }

  #pathOf(position: number): string {
    return join(this.#dir, String(ORIGIN + position));
  }

  #append(pieces: readonly Uint8Array[]): void {
    if (this.#fd === undefined || this.#position - (this.#starts.at(-1) ?? 0) >= SEGMENT_BYTES) {
      if (this.#position === 0) tryMkdir(this.#dir);
      const flags = constants.O_WRONLY | constants.O_CREAT | constants.O_EXCL;
      const fd = openSync(this.#pathOf(this.#position), flags, 0o600);
      this.close();
      this.#fd = fd;
      this.#starts.push(this.#position);
    }
    const offset = this.#position - (this.#starts.at(-1) ?? 0);
    const written = writevSync(this.#fd, pieces, offset);
    if (written === pieces.reduce((sum, { length }) => sum + length, 0)) this.#position += written;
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
    const read = Number(`${readPart(this.#readerFile, 0, 32)}`);
    return read < position && performance.now() - this.#reader.seenAt < READER_TIMEOUT_MS;
  }
}

/** False if the folder is there already, or the disk is full. */
function tryMkdir(path: string): boolean {
  try {
    mkdirSync(path, 0o700);
    return true;
  } catch {
    return false;
  }
}

/** A spool's files as they are now. The names are read first, so a file that has a later one beside it is whole. */
export function spoolFiles(dir: string): SpoolFile[] {
  try {
    return readdirSync(dir).flatMap((name) => {
      const path = join(dir, name);
      const stats = lstatSync(path, { throwIfNoEntry: false });
      return stats?.isFile() ? { name, size: stats.size, read: (from, length) => readPart(path, from, length) } : [];
    });
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return [];
    throw error;
  }
}
