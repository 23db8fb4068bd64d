import { CloseoutError } from '../../events/errors.js';
import { restore } from '../../machines/restore.js';
import { readChecked } from '../../stores/codec.js';
import type { Head } from '../../stores/store.js';
import { allHeads } from '../log/history.js';
import type { Runtime } from '../runtime/runtime.js';
import { onOtherInstances } from './reach.js';

/** A worker begins runs in bursts, and each would otherwise list the whole queue. */
const standsMs = 2000;
const listings = new WeakMap<Runtime, { readonly heads: Promise<Head[]>; until: number }>();

async function list(runtime: Runtime): Promise<Head[]> {
  const heads: Head[] = [];
  for await (const head of allHeads(runtime.store, 'open')) {
    if (head.summary?.unconfirmedScopes.length && (await isHere(runtime, head))) heads.push(head);
  }
  return heads;
}

/** Machines share an address such as /var/run/docker.sock, and one machine's unconfirmed create must not stop them all. */
async function isHere(runtime: Runtime, head: Head): Promise<boolean> {
  try {
    const events = await readChecked(runtime.store, head);
    return (await onOtherInstances(runtime, restore(events), events, true)).size === 0;
  } catch {
    return true;
  }
}

function withUnconfirmed(runtime: Runtime): Promise<Head[]> {
  const { clock } = runtime;
  const last = listings.get(runtime);
  if (last !== undefined && clock.now() < last.until) return last.heads;
  const listing = { heads: list(runtime), until: Infinity };
  listings.set(runtime, listing);
  listing.heads.then(
    () => Object.assign(listing, { until: clock.now() + standsMs }),
    () => listings.delete(runtime),
  );
  return listing.heads;
}

/** Keeps a queued run out of a scope with too many unconfirmed creates, as the store keeps out a new one. */
export async function assertNoUnconfirmed(runtime: Runtime, scopes: readonly string[]): Promise<void> {
  const { maxUnconfirmedCreates = 0 } = runtime.options;
  if (scopes.length === 0 || maxUnconfirmedCreates === Infinity) return;
  const heads = await withUnconfirmed(runtime);
  for (const scope of scopes) {
    const runIds = heads
      .filter(({ summary }) => summary?.unconfirmedScopes.includes(scope))
      .map(({ stream }) => stream);
    if (runIds.length <= maxUnconfirmedCreates) continue;
    const message = `Run ${runIds[0]} has an unconfirmed create in ${scope}. See "closeout show ${runIds[0]}".`;
    throw new CloseoutError('admission-refused', message);
  }
}
