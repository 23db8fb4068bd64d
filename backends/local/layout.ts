import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { MAX_ENVELOPE_BYTES } from '../../events/envelope.js';
import { controlFiles } from '../supervisor/control-folder.js';
import { SYSTEM_PATH } from './programs.js';

/** The folders of one host. The supervisor's lie beside the host's own, out of reach of a task's `rm -rf ../*`. */
export function layoutOf(id: string): Record<'workspace' | 'home' | 'tmp' | 'secrets' | 'control', string> {
  return {
    workspace: join(id, 'work'),
    home: join(id, 'home'),
    tmp: join(id, 'tmp'),
    secrets: join(id, 'secrets'),
    control: `${id}.control`,
  };
}

export function makeFolders(id: string): void {
  const layout = layoutOf(id);
  const { envelope, output, pipes } = controlFiles(layout.control);
  for (const folder of [id, ...Object.values(layout), pipes]) mkdirSync(folder, { mode: 0o700 });
  // The supervisor removes this draft before it writes its own, so a task that fills the disk still gets its report.
  writeFileSync(`${envelope}.draft`, Buffer.alloc(MAX_ENVELOPE_BYTES, ' '), { flag: 'wx', mode: 0o600 });
  mkdirSync(output, { mode: 0o700 });
}

/** Removes these in order, following no symlink. Unlike `fs.rm`, `rm` copes with a tree deeper than a path can be. */
export async function removeTrees(paths: readonly string[]): Promise<void> {
  const run = (program: string, args: readonly string[]): Promise<unknown> =>
    promisify(execFile)(program, args, { env: { PATH: SYSTEM_PATH } });
  try {
    await run('rm', ['-rf', '--', ...paths]);
  } catch {
    // Tools such as Go leave read-only folders. Files keep their modes, since a hard link shares them.
    const unlock = ['-type', 'd', '!', '-perm', '-700', '-exec', 'chmod', 'u+rwx', '{}', ';'];
    await run('find', [...paths, ...unlock]).catch(() => {});
    await run('rm', ['-rf', '--', ...paths]);
  }
}

const deletingFile = (id: string): string => join(layoutOf(id).control, 'deleting');

/** A mark that cannot be written, as on a full disk, must not stop the delete. */
export async function markDeleting(id: string): Promise<void> {
  await writeFile(deletingFile(id), '', { flag: 'wx' }).catch(() => {});
}

export function isDeleting(id: string): boolean {
  return existsSync(deletingFile(id));
}
