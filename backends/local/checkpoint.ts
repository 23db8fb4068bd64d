import { accessSync, chmodSync, constants, lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { join, posix } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import type { WorkspaceRead } from '../host.js';
import { checkpointOf, isLossy } from '../tar.js';
import { createPacer, fileBytes, type TreeEntry } from '../tree.js';
import { isBehindLink } from './files.js';
import { layoutOf } from './layout.js';

/** The workspace of a task that has ended, as a checkpoint. */
export function readWorkspace(id: string, signal: AbortSignal): WorkspaceRead {
  if (isBehindLink(id)) return { refused: 'not-a-plain-file' };
  const { workspace } = layoutOf(id);
  if (!lstatSync(workspace, { throwIfNoEntry: false })?.isDirectory()) return { refused: 'not-found' };
  const pace = createPacer(signal);
  /** The first path of each file that has several. */
  const firstPaths = new Map<number, string>();

  async function* walk(path: string, leaveOut: (path: string) => void): AsyncGenerator<TreeEntry> {
    await pace();
    const place = join(workspace, path);
    const stats = isLossy(path) ? undefined : statsOf(place);
    if (stats === undefined) return leaveOut(path);
    const node = { path, mode: stats.mode & 0o777, size: 0, mtimeMs: stats.mtimeMs, target: null };
    if (stats.isSymbolicLink()) {
      const target = readlinkSync(place);
      return isLossy(target) ? leaveOut(path) : yield { ...node, kind: 'symlink', target };
    }
    if (!stats.isFile() && !stats.isDirectory()) return leaveOut(path);
    const first = firstPaths.get(stats.ino);
    if (first !== undefined) return yield { ...node, kind: 'hardlink', target: first };

    // What the task has closed to its own user is opened for as long as it is read.
    const isClosed = !mayAccess(place, stats.isFile() ? constants.R_OK : constants.R_OK | constants.X_OK);
    if (isClosed) chmodSync(place, stats.mode | 0o500);
    try {
      if (stats.isFile()) {
        if (stats.nlink > 1) firstPaths.set(stats.ino, path);
        return yield { ...node, kind: 'file', size: stats.size, bytes: fileBytes(place, stats.size, pace) };
      }
      if (path !== '.') yield { ...node, kind: 'folder' };
      for (const name of readdirSync(place).sort()) yield* walk(posix.join(path, name), leaveOut);
    } finally {
      if (isClosed) chmodSync(place, stats.mode);
    }
  }
  return checkpointOf((leaveOut) => walk('.', leaveOut));
}

/** Undefined for a path that has gone, or is too long to be opened. */
function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path);
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENAMETOOLONG')) return undefined;
    throw error;
  }
}

function mayAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}
