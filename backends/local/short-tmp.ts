import { accessSync, constants } from 'node:fs';
import { join } from 'node:path';
import { revisionOf } from './registry.js';
import { realPath } from './root.js';

/** Not the caller's TMPDIR, which may be long, closed to the task's user, or unknown to a later cleanup. */
const SYSTEM_TMP = '/tmp';

/**
 * The folder that holds a plain task's TMPDIR. It lies outside the root, since the path of a Unix socket has only about
 * 100 bytes. Its name comes from the host's label link, so nobody can guess it, and a delete finds it after any crash.
 */
export function tmpParentOf(id: string): string {
  return join(realPath(SYSTEM_TMP), `closeout-${revisionOf(id)}`);
}

/** False in a container whose root file system is read-only, for one. */
export function canWriteSystemTmp(): boolean {
  try {
    accessSync(SYSTEM_TMP, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}
