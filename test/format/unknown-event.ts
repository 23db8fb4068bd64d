import type { RunEvent } from '../../events/event.js';
import { seal } from '../../stores/codec.js';
import type { Head, Store } from '../../stores/store.js';

/** Appends a well-chained event of a type that only a later closeout could know. */
export async function appendUnknownEvent(store: Store, runId: string) {
  const head = (await store.head(runId)) as Head;
  const type = 'task.teleported' as RunEvent['type'];
  const { entry } = seal<RunEvent>(runId, head, { at: new Date(0).toISOString(), type, data: {}, transitions: [] });
  await store.append({ stream: runId, entries: [entry], summary: head.summary, lease: null });
}
