import { chmodSync, mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';

export const PROGRAM = 'bin/run.sh';
export const DATA = 'src/data.bin';
/** The task appends to this file through the link `ALIAS`. */
export const TARGET = { path: 'src/target.txt', text: 'staged\n' };
export const ALIAS = 'src/alias.txt';

/** The files of the suite's input that the task leaves as they are. */
export const FILES = {
  [PROGRAM]: { mode: 0o755, bytes: Buffer.from('#!/bin/sh\n') },
  // Every byte value, and more than one piece of a stream.
  [DATA]: { mode: 0o640, bytes: Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 257)) },
  'src/deep/er/résumé 1.txt': { mode: 0o644, bytes: Buffer.from('\uFEFFé\r\n') },
  '.empty': { mode: 0o644, bytes: Buffer.alloc(0) },
} as const;

export const LINKS = { [ALIAS]: 'target.txt', 'to-folder': 'src/deep', 'to-nothing': 'no/such/file' } as const;
export const EXCLUDE = ['private', 'src/*.log'];
export const EXCLUDED = ['private/deep/key.txt', 'src/debug.log'];
/** Only the earlier stages have it. */
export const STALE = 'old/stale.txt';

/** Gives `use` a new folder on this machine, and removes it afterwards. */
export async function withFolder<T>(use: (dir: string) => Promise<T>): Promise<T> {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'closeout-check-')));
  try {
    return await use(dir);
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

export function putFile(dir: string, path: string, bytes: string | Uint8Array, mode = 0o644): void {
  mkdirSync(dirname(join(dir, path)), { recursive: true });
  writeFileSync(join(dir, path), bytes);
  chmodSync(join(dir, path), mode);
}

export function writeInput(dir: string): void {
  for (const [path, { bytes, mode }] of Object.entries(FILES)) putFile(dir, path, bytes, mode);
  for (const path of EXCLUDED) putFile(dir, path, 'excluded\n');
  putFile(dir, TARGET.path, TARGET.text);
  for (const [path, target] of Object.entries(LINKS)) symlinkSync(target, join(dir, path));
}
