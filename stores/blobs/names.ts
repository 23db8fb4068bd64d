import { CloseoutError } from '../../events/errors.js';
import { checkRunId } from '../checks.js';

/**
 * The folder of a run's bytes. `+` marks a capital, so that `A` and `a` stay apart where the file system ignores case,
 * and the prefix keeps the ids `.` and `..` from being paths.
 */
export function runFolder(runId: string): string {
  checkRunId(runId);
  return `run-${runId.replace(/[A-Z]/g, (capital) => `+${capital.toLowerCase()}`)}`;
}

export const outputName = 'output';

export function blobName(runId: string, sha256: string): string {
  if (!/^[0-9a-f]{64}$/.test(sha256)) throw blobNotFound(runId, sha256);
  return sha256;
}

export function blobNotFound(runId: string, sha256: string): CloseoutError {
  const what = `The store has no bytes with the hash ${JSON.stringify(sha256)} for run ${runId}.`;
  return new CloseoutError('not-found', `${what} They may have been pruned.`);
}
