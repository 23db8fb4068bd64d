import type { Controller } from '../controller/controller.js';
import type { CleanupReport } from '../controller/operations/cleanup.js';
import type { SharedStore, StoredRun } from './shared-store.js';

// Every open run is driven, queued or shown as stuck. These checks go by what was stored and by which controllers are
// alive, and never by what a controller says of itself.

export function isDriven({ leased, writer }: StoredRun): boolean {
  return leased && (writer.state === 'running' || writer.state === 'closing');
}

function stuckIn({ runs }: SharedStore): [string, StoredRun][] {
  return [...runs].filter(([, run]) => run.open && !isDriven(run) && (run.resting || !run.queued));
}

export async function hiddenFromList(store: SharedStore, lister: () => Controller): Promise<string | undefined> {
  const stuck = new Map(stuckIn(store));
  if (stuck.size === 0) return undefined;
  for await (const { runId } of lister().list({ stuck: true })) stuck.delete(runId);
  const [hidden] = [...stuck].find(([runId, run]) => store.runs.get(runId) === run) ?? [];
  return hidden && `${hidden} is open, has no driver, and is not listed as stuck`;
}

/** A run that became stuck at this very moment may have done so after the cleanup's last look. */
export function hiddenByCleanup(
  store: SharedStore,
  { ok, driven }: CleanupReport,
  only: string | undefined,
  now: number,
): string | undefined {
  if (!ok) return undefined;
  const [hidden] = stuckIn(store).find(([runId, { changedAt }]) => (only ?? runId) === runId && changedAt < now) ?? [];
  return hidden && `cleanup is ok, and ${hidden} is stuck${driven.includes(hidden) ? ' but called driven' : ''}`;
}
