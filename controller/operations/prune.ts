import { records } from '../log/history.js';
import { checkWhole } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';

/** What a prune removed. */
export interface PruneReport {
  readonly runs: number;
  readonly bytes: number;
}

/** Removes the artifacts and output of runs that closed long enough ago. The log stays, and open runs keep all. */
export async function prune(runtime: Runtime, olderThanMs: number): Promise<PruneReport> {
  checkWhole('olderThanMs', olderThanMs);
  const before = runtime.clock.now() - olderThanMs;
  let runs = 0;
  let bytes = 0;
  for await (const { runId, usage, updatedAt } of records(runtime, {})) {
    if (usage.reservation.status === 'held' || Date.parse(updatedAt) > before) continue;
    const removed = await runtime.store.blobs.remove(runId);
    bytes += removed;
    if (removed > 0) runs++;
  }
  return { runs, bytes };
}
