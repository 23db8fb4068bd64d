import { CloseoutError } from '../events/errors.js';
import { itemsAndCheckpoint } from '../projections/artifacts.js';
import type { RunRecord } from '../projections/record.js';
import type { Blobs } from '../stores/store.js';

/** A prune logs nothing and removes all of a run's bytes, so one saved file is asked for. */
export async function isPruned(blobs: Blobs, { runId, artifacts }: RunRecord): Promise<boolean> {
  const saved = itemsAndCheckpoint(artifacts).find(({ status, sha256 }) => status === 'collected' && sha256 !== null);
  try {
    if (saved?.sha256) for await (const _ of blobs.get(runId, saved.sha256)) break;
    return false;
  } catch (error) {
    if (error instanceof CloseoutError && error.code === 'not-found') return true;
    throw error;
  }
}
