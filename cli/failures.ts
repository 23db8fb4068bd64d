import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { sandboxesHome } from '../backends/state-home.js';
import { CloseoutError } from '../events/errors.js';
import { isNearlyFull } from '../stores/full-disk.js';
import { messageOf } from '../util/message-of.js';
import { stderr, warn } from './streams.js';

/** The flags or files of a command are wrong. It exits with 2. */
export function badUsage(message: string, cause?: unknown): CloseoutError {
  return new CloseoutError('bad-request', message, { cause });
}

const makeRoom =
  'If "closeout cleanup" cannot remove a sandbox, end its task, delete large files inside it, and clean up again.';

let hasWarned = false;

/** Names the sandboxes in the state folder, once, if its disk is full. It reads no store, since none may open then. */
export function warnOfFullDisk(): void {
  const root = sandboxesHome();
  if (hasWarned || !isNearlyFull(root)) return;
  hasWarned = true;
  try {
    const folders = readdirSync(root, { withFileTypes: true }).filter(
      (one) => one.isDirectory() && !one.name.includes('.'),
    );
    for (const { name } of folders) warn(`The disk is full, and has the sandbox ${join(root, name)} on it.`);
    if (folders.length > 0) warn(makeRoom);
  } catch {
    // The folder cannot be listed, and the failure that is being reported must still be.
  }
}

/** Says what went wrong, and gives the exit code: 2 for bad usage, and otherwise the command's own. */
export function reportFailure(error: unknown, exitCode: number): number {
  warn(messageOf(error));
  if (error instanceof CloseoutError && error.code === 'store-unavailable') warnOfFullDisk();
  if (process.env.CLOSEOUT_DEBUG && error instanceof Error) void stderr.lines([error.stack ?? '']);
  return error instanceof CloseoutError && error.code === 'bad-request' ? 2 : exitCode;
}

/** Loads a part that needs optional peers, and says how to install them if one is missing. */
export function withPeers<Module>(packages: readonly string[], loading: Promise<Module>): Promise<Module> {
  return loading.catch((error: NodeJS.ErrnoException) => {
    const isPeer = packages.some((name) => new RegExp(`'${name}['/]`).test(error.message));
    if (!error.code?.endsWith('MODULE_NOT_FOUND') || !isPeer) throw error;
    const install = `npm install ${packages.join(' ')}`;
    throw badUsage(`This needs ${packages.join(' and ')} beside closeout. Run: ${install}`, error);
  });
}
