import { constants } from 'node:fs';
import { type FileHandle, mkdir, open } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import { checkedPath } from '../checks.js';
import type { User } from '../supervisor/messages.js';
import { layoutOf } from './layout.js';

/** With O_NONBLOCK a FIFO opens at once, and can then be refused. */
const SAFE_OPEN_FLAGS = constants.O_NOFOLLOW | constants.O_NONBLOCK;

/**
 * Opens a path in a host's workspace, and fails with ELOOP at a symlink at any depth. On Linux each step starts
 * from the open folder before it, so a running task gains nothing by swapping one for a link meanwhile.
 */
export async function openInside(
  id: string,
  path: string,
  flags: number,
  create?: { readonly owner: User | null },
): Promise<FileHandle> {
  const root = dirname(id);
  const parts = relative(root, join(layoutOf(id).workspace, checkedPath(path))).split('/');
  const workspaceDepth = relative(root, layoutOf(id).workspace).split('/').length;
  let folder: FileHandle | undefined;
  let base = root;
  try {
    for (const [depth, part] of parts.slice(0, -1).entries()) {
      const step = join(base, part);
      // The host's own folders are never made here, or a late write would bring a deleted host back.
      const isNew = create !== undefined && depth >= workspaceDepth && (await makeFolder(step));
      const next = await open(step, constants.O_RDONLY | SAFE_OPEN_FLAGS);
      await folder?.close();
      folder = next;
      if (isNew && create.owner) await folder.chown(create.owner.uid, create.owner.gid);
      base = process.platform === 'linux' ? `/proc/self/fd/${folder.fd}` : step;
    }
    return await open(join(base, parts.at(-1) ?? ''), flags | SAFE_OPEN_FLAGS, 0o644);
  } finally {
    await folder?.close();
  }
}

async function makeFolder(path: string): Promise<boolean> {
  try {
    await mkdir(path);
    return true;
  } catch (error) {
    if (hasCode(error, 'EEXIST')) return false;
    throw error;
  }
}
