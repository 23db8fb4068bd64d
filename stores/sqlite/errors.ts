import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';

const makeRoom = 'Free some space on its disk, then run `closeout cleanup`.';
const restore = 'It is damaged, or is not a store. Restore it from a backup, or choose another path.';
const locked = 'Another process has kept it locked. End that process or wait for it, then try again.';
const checkAccess = 'Check that the file and its folder are writable, and that its disk works and has room.';

const advice: Record<string, string> = {
  SQLITE_FULL: makeRoom,
  ENOSPC: makeRoom,
  SQLITE_BUSY: locked,
  SQLITE_CORRUPT: restore,
  SQLITE_NOTADB: restore,
};

/** The primary code: `SQLITE_BUSY` for `SQLITE_BUSY_RECOVERY`. */
export function codeOf(error: unknown): string {
  const { code = '' } = error as { code?: string };
  return code.split('_', 2).join('_');
}

export function storeError(path: string, cause: unknown): CloseoutError {
  if (cause instanceof CloseoutError) return cause;
  const message = `Cannot use the store ${path}: ${messageOf(cause)}. ${advice[codeOf(cause)] ?? checkAccess}`;
  return new CloseoutError('store-unavailable', message, { cause });
}
