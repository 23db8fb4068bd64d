import { freeze } from 'immer';
import type { RunEvent } from '../../events/event.js';
import { replay, restore } from '../../machines/restore.js';
import type { RunState } from '../../machines/state.js';
import { assembleRecord, type Facts, factsProjection, recordOf } from '../../projections/completion.js';
import { advance, project } from '../../projections/projection.js';
import type { RunRecord } from '../../projections/record.js';
import type { Head, Store } from '../../stores/store.js';

/** A run's whole log, with what it folds to. */
export interface RestedLog {
  readonly events: readonly RunEvent[];
  readonly state: RunState;
  readonly facts: Facts;
  readonly record: RunRecord;
}

/** A shorter log is read again in about the time of one commit. */
const fewestEvents = 100;
const mostEventsInAll = 20_000;

// Each cleanup of a stuck run adds to its log, so reading all of it each time would cost the square of their number.
const kept = new WeakMap<Store, Map<string, RestedLog>>();

/** The log that a driver of this process left at rest, if nothing has been appended since. */
export function restedLog(store: Store, { stream, hash }: Head): RestedLog | undefined {
  const log = kept.get(store)?.get(stream);
  return log?.events.at(-1)?.hash === hash ? log : undefined;
}

/** The record of a log that its driver has committed and left. A long one that is at rest is kept for the next driver. */
export function recordOnLeaving(store: Store, runId: string, events: readonly RunEvent[], rests: boolean): RunRecord {
  const logs = kept.get(store) ?? new Map<string, RestedLog>();
  const last = logs.get(runId);
  // A store that was put back from a backup has another history from some event on.
  const before = last && events[last.events.length - 1]?.hash === last.events.at(-1)?.hash ? last : undefined;
  logs.delete(runId);
  if (!rests || events.length < fewestEvents) return recordOf(events);

  const added = events.slice(before?.events.length);
  const state = before ? replay(before.state, added) : restore(events);
  const facts = before ? advance(factsProjection, before.facts, added, state.plan) : project(factsProjection, events);
  const record = freeze(assembleRecord(state.plan, facts, events[0]?.at ?? '', events.at(-1)?.at ?? ''), true);
  kept.set(store, logs.set(runId, { events, state, facts, record }));

  let room = mostEventsInAll;
  for (const [id, log] of [...logs].reverse()) {
    room -= log.events.length;
    if (room < 0 && id !== runId) logs.delete(id);
  }
  return record;
}
