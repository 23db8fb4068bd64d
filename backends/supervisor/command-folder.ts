// What is kept of each command of an interactive task, in the protocol's form. All but the output are short symlinks,
// which come into being whole and need no block of a full disk.

import { existsSync, mkdirSync, readdirSync, readlinkSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import type { Folder, SpoolFile } from '../protocol/folder.js';
import { controlFiles } from './control-folder.js';
import { spoolFiles } from './spool.js';

type Link = 'digest' | 'claim' | 'cause' | 'result';

/** A folder does need a block. With these in stock, a task that has filled the disk can still be told to make room. */
const SPARE_FOLDERS = 48;

const sparesOf = (controlDir: string): string => join(controlDir, 'spare');

export function prepareCommandFolders(controlDir: string): void {
  for (const folder of [controlFiles(controlDir).commands, sparesOf(controlDir)]) mkdirSync(folder, 0o700);
  for (let index = 0; index < SPARE_FOLDERS; index++) mkdirSync(join(sparesOf(controlDir), String(index)), 0o700);
}

export class CommandFolder implements Folder {
  readonly path: string;
  readonly #spares: string;

  constructor(controlDir: string, name: string) {
    this.path = join(controlFiles(controlDir).commands, name);
    this.#spares = sparesOf(controlDir);
  }

  link(name: Link): string | undefined {
    try {
      return readlinkSync(join(this.path, name));
    } catch (error) {
      if (hasCode(error, 'ENOENT')) return undefined;
      throw error;
    }
  }

  spool(name: string): SpoolFile[] {
    return spoolFiles(join(this.path, name));
  }

  /** Only the supervisor writes, so nothing comes between the look and the link. The first text stands. */
  writeOnce(name: Link, text: string): void {
    if (!existsSync(this.path)) this.#make();
    if (this.link(name) === undefined) symlinkSync(text, join(this.path, name));
  }

  #make(): void {
    try {
      mkdirSync(this.path, 0o700);
    } catch (error) {
      const [spare] = hasCode(error, 'ENOSPC', 'EDQUOT') ? readdirSync(this.#spares) : [];
      if (spare === undefined) throw error;
      renameSync(join(this.#spares, spare), this.path);
    }
  }
}
