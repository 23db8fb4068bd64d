// What is kept of each command of an interactive task. The claim and the result are short symlinks, which come into
// being whole and need no block of a full disk.

import { readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import { controlFiles } from './control.js';
import type { Exit } from './messages.js';
import type { Stream } from './spool.js';

export interface CommandResult extends Exit {
  readonly timedOut: boolean;
  /** Some of its output could not be written. */
  readonly hasLost: boolean;
}

export class CommandFiles {
  readonly #stem: string;

  constructor(controlDir: string, name: string) {
    this.#stem = join(controlFiles(controlDir).commands, name);
  }

  spoolOf(stream: Stream): string {
    return `${this.#stem}.${stream}`;
  }

  /** The digest of the command that has this name. */
  readClaim(): string | undefined {
    return this.#read('claim');
  }

  takeClaim(digest: string): boolean {
    return this.#writeOnce('claim', digest);
  }

  readResult(): CommandResult | undefined {
    const text = this.#read('result');
    if (text === undefined) return undefined;
    const [exitCode, signal, timedOut, hasLost] = JSON.parse(text);
    return { exitCode, signal, timedOut, hasLost };
  }

  /** The first result stands. */
  writeResult({ exitCode, signal, timedOut, hasLost }: CommandResult): void {
    this.#writeOnce('result', JSON.stringify([exitCode, signal, timedOut, hasLost]));
  }

  #read(kind: string): string | undefined {
    try {
      return readlinkSync(`${this.#stem}.${kind}`);
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return undefined;
      throw error;
    }
  }

  #writeOnce(kind: string, text: string): boolean {
    try {
      symlinkSync(text, `${this.#stem}.${kind}`);
      return true;
    } catch (error) {
      if (hasCode(error, 'EEXIST')) return false;
      throw error;
    }
  }
}
