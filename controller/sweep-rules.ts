import type { Resource } from '../events/resource.js';
import { scopeOfStep } from './alerts.js';
import { allHeads, isDamage, readRecord } from './history.js';
import { restMs } from './journal.js';
import { resourceName } from './plan.js';
import type { Runtime } from './runtime.js';

// What the sweep must leave alone.

/** Why an orphan must stay, if it must. */
export function reasonToKeep(
  { name, labels, running }: Resource,
  resource: string,
  owner: string,
  now: number,
): 'kept-mismatch' | 'kept-unexpired' | 'kept-running' | undefined {
  const { run, expiry = '' } = labels;
  const matches =
    labels.owner === owner && run && /^\d+$/.test(expiry) && name === resourceName({ owner, run }, resource);
  if (!matches) return 'kept-mismatch';
  if (Number(expiry) * 1000 > now) return 'kept-unexpired';
  return running ? 'kept-running' : undefined;
}

/** The scopes whose retry-after has not ended, as resting runs have logged it, each with its end. */
export async function pausedScopes({ store, clock }: Runtime, quick: boolean): Promise<Map<string, string>> {
  const paused = new Map<string, string>();
  for await (const head of allHeads(store, 'open')) {
    // A quick pass reads only the runs that are put off for longer than a plain rest, as a retry-after makes them.
    if (!head.summary?.resting || (quick && (head.summary.dueAt ?? 0) <= clock.now() + restMs)) continue;
    const record = await readRecord(store, head).catch((error: unknown) =>
      isDamage(error) ? undefined : Promise.reject(error),
    );
    for (const step of record?.next ?? []) {
      if (record === undefined || step.do !== 'cleanup' || step.notBefore === null) continue;
      if (Date.parse(step.notBefore) > clock.now()) paused.set(scopeOfStep(record, step), step.notBefore);
    }
  }
  return paused;
}
