import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';

export const root = join(import.meta.dirname, '../..');

/** Runs a script against the built package with only these variables, in an empty folder that is also its home. */
export async function runScript(path: string, args: string[] = [], variables: Record<string, string> = {}) {
  const cwd = await mkdtemp(join(tmpdir(), 'closeout é-'));
  const env = { PATH: process.env.PATH, HOME: cwd, TMPDIR: cwd, ...variables };
  const child = spawn(process.execPath, [join(root, path), ...args], { cwd, env });
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  const left = await readdir(cwd);
  await rm(cwd, { recursive: true });
  return { code, stdout, stderr, left };
}
