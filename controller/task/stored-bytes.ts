import { hashing } from '../../backends/tree.js';
import { CloseoutError } from '../../events/errors.js';
import type { RunRecord } from '../../projections/record.js';
import type { Blobs } from '../../stores/store.js';
import { tidyPath } from '../../util/paths.js';

/** Bytes from the store, which throw `damaged` at their end if they no longer have their hash. */
export async function* storedBytes(
  blobs: Blobs,
  runId: string,
  sha256: string,
  what: string,
): AsyncGenerator<Uint8Array> {
  const read = hashing(blobs.get(runId, sha256));
  yield* read.bytes;
  if (read.sha256() !== sha256) throw new CloseoutError('damaged', `the stored bytes of ${what} have changed`);
}

/** The bytes of one collected file, or of the collected file that a saved symlink leads to. */
export function readArtifact(blobs: Blobs, { runId, artifacts }: RunRecord, given: string): AsyncIterable<Uint8Array> {
  const name = JSON.stringify(given);
  const wanted = tidyPath(String(given));
  const item = artifacts.items.find(({ path }) => path === wanted);
  if (item?.status !== 'collected') {
    const why = item ? `it is ${item.reason ?? item.status}` : `"closeout artifacts ${runId}" lists those that it has`;
    throw new CloseoutError('not-found', `Run ${runId} has not saved a file ${name}: ${why}.`);
  }
  const isItsFile = ({ link, path, realPath, status }: typeof item): boolean =>
    link === null && status === 'collected' && (realPath ?? path) === item.realPath;
  const sha256 = (item.link === null ? item : artifacts.items.find(isItsFile))?.sha256;
  if (sha256) return storedBytes(blobs, runId, sha256, name);
  throw new CloseoutError(
    'not-a-plain-file',
    `${name} is a symlink to ${JSON.stringify(item.link)}, which is no saved file.`,
  );
}
