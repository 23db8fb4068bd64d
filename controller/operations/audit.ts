import { recordOf } from '../../projections/completion.js';
import { readChecked } from '../../stores/codec.js';
import type { Head, Store } from '../../stores/store.js';
import { messageOf } from '../../util/message-of.js';
import { allHeads, isDamage } from '../log/history.js';

/** What an audit found. */
export interface AuditReport {
  readonly ok: boolean;
  /** How many runs and sweeps were checked, and how many events they hold. */
  readonly streams: number;
  readonly events: number;
  readonly problems: readonly { readonly runId: string; readonly message: string }[];
}

/** Checks one stream, and gives the number of its events. */
async function check(store: Store, head: Head, report: (message: string) => void): Promise<number> {
  const events = await readChecked(store, head).catch((error: unknown) => {
    if (!isDamage(error)) throw error;
    report(error.message);
  });
  if (events === undefined || head.stream.startsWith('$')) return events?.length ?? 0;
  try {
    const { usage, cleanup } = recordOf(events.slice(0, head.seq));
    const { open, committedMicros } = head.summary ?? {};
    // Format 1 charged nothing for a resource that may have existed unseen, and its summary says so for good.
    const isUndercharged =
      events.at(-1)?.v === 1 && Object.values(cleanup.resources).some(({ status }) => status === 'absent-after-expiry');
    if (
      open !== (usage.reservation.status === 'held') ||
      (committedMicros !== usage.committedMicros && !isUndercharged)
    ) {
      report(`The summary of ${head.stream} differs from the record that its events give.`);
    }
  } catch (error) {
    report(`The record of ${head.stream} cannot be rebuilt: ${messageOf(error)}`);
  }
  return events.length;
}

/** Checks every hash chain against its head, and rebuilds every record. */
export async function audit(store: Store): Promise<AuditReport> {
  const problems: AuditReport['problems'][number][] = [];
  let streams = 0;
  let events = 0;
  for await (const head of allHeads(store, 'streams')) {
    streams++;
    events += await check(store, head, (message) => problems.push({ runId: head.stream, message }));
  }
  for (const runId of await store.headless()) problems.push({ runId, message: `The head of ${runId} is missing.` });
  return { ok: problems.length === 0, streams, events, problems };
}
