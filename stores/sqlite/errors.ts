import { dirname } from 'node:path';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { isNearlyFull } from '../full-disk.js';

const makeRoom = 'Its disk is full. Free some space on it, then run `closeout cleanup`.';
const restore = 'It is damaged, or is not a store. Restore it from a backup, or choose another path.';
const locked = 'Another process has kept it locked. End that process or wait for it, then try again.';
const checkAccess = 'Check that the file and its folder are writable, and that its disk works and has room.';

const advice: Record<string, string> = {
  SQLITE_BUSY: locked,
  SQLITE_CORRUPT: restore,
  SQLITE_NOTADB: restore,
};

/** The primary code: `SQLITE_BUSY` for `SQLITE_BUSY_RECOVERY`. */
export function codeOf(error: unknown): string {
  const { code = '' } = error as { code?: string };
  return code.split('_', 2).join('_');
}

/** SQLite has a code for a full disk, but gives others when it cannot make or lengthen the files beside the database. */
export function isOutOfRoom(path: string, error: unknown): boolean {
  const code = codeOf(error);
  if (code === 'SQLITE_FULL' || code === 'ENOSPC') return true;
  return (code === 'SQLITE_IOERR' || code === 'SQLITE_CANTOPEN') && isNearlyFull(dirname(path));
}

export function storeError(path: string, cause: unknown): CloseoutError {
  if (cause instanceof CloseoutError) return cause;
  const next = isOutOfRoom(path, cause) ? makeRoom : (advice[codeOf(cause)] ?? checkAccess);
  const message = `Cannot use the store ${path}: ${messageOf(cause)}. ${next}`;
  return new CloseoutError('store-unavailable', message, { cause });
}
