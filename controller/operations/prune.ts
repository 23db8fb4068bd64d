import { planOf } from '../../projections/projection.js';
import { readChecked } from '../../stores/codec.js';
import { allHeads, records } from '../log/history.js';
import { checkWhole } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';

/** What a prune removed. */
export interface PruneReport {
  readonly runs: number;
  readonly bytes: number;
}

/** The runs whose checkpoints open runs start from. */
async function neededRuns({ store }: Runtime): Promise<Set<string>> {
  const needed = new Set<string>();
  for await (const head of allHeads(store, 'open')) {
    const { fromRun } = planOf(await readChecked(store, head)).request;
    if (fromRun !== undefined) needed.add(fromRun);
  }
  return needed;
}

/** Removes the artifacts and output of runs that closed long enough ago. The log stays, and open runs keep all. */
export async function prune(runtime: Runtime, olderThanMs: number): Promise<PruneReport> {
  checkWhole('olderThanMs', olderThanMs);
  const before = runtime.clock.now() - olderThanMs;
  let runs = 0;
  let bytes = 0;
  async function remove(runId: string): Promise<void> {
    const removed = await runtime.store.blobs.remove(runId);
    bytes += removed;
    if (removed > 0) runs++;
  }

  const withCheckpoints: string[] = [];
  for await (const { runId, usage, updatedAt, artifacts } of records(runtime, {})) {
    if (usage.reservation.status === 'held' || Date.parse(updatedAt) > before) continue;
    if (artifacts.checkpoint?.status === 'collected') withCheckpoints.push(runId);
    else await remove(runId);
  }
  // These go last, so that a run which began during the long part above is seen.
  const needed = withCheckpoints.length > 0 ? await neededRuns(runtime) : undefined;
  for (const runId of withCheckpoints) if (!needed?.has(runId)) await remove(runId);
  return { runs, bytes };
}
