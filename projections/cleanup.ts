import type { Draft } from 'immer';
import type { Failure } from '../events/command.js';
import { type EventOf, isOf, type NewEvent, type TimedEvent } from '../events/event.js';
import type { Plan, PlannedResource } from '../events/request.js';
import { noteError, resolveErrors } from './errors.js';
import type { Projection } from './projection.js';
import type { Observation, ResourceRecord, ResourceStatus } from './record.js';

/** A resource's record, and the facts behind it that the record does not show. */
export interface ResourceFacts {
  readonly record: ResourceRecord;
  /** Nothing more will happen to it. Until then `not-attempted` only means "not yet". */
  readonly closed: boolean;
  readonly createUnanswered: boolean;
  /** A delete was accepted, or got no answer. */
  readonly deleteLanded: boolean;
  /** The end of the provider's retry-after, in epoch milliseconds. */
  readonly retryAfterAt: number;
}

export type CleanupFacts = Readonly<Record<string, ResourceFacts>>;

function initialFacts({ name, scope }: PlannedResource): ResourceFacts {
  const record: ResourceRecord = {
    id: null,
    name,
    scope,
    instance: null,
    status: 'not-attempted',
    lastSeen: 'unknown',
    resting: false,
    waitingFor: [],
    foreign: false,
    detail: null,
    attempts: [],
    observations: [],
    errors: [],
    baseline: null,
    manualRestore: null,
  };
  return { record, closed: false, createUnanswered: false, deleteLanded: false, retryAfterAt: 0 };
}

function noteRetryAfter(facts: Draft<ResourceFacts>, at: string, { retryAfterMs }: Failure): void {
  if (retryAfterMs !== undefined) facts.retryAfterAt = Math.max(facts.retryAfterAt, Date.parse(at) + retryAfterMs);
}

function applyOwnEvent(facts: Draft<ResourceFacts>, event: EventOf<'resource', TimedEvent>): void {
  const { record } = facts;
  const { at } = event;
  const saw = (what: Observation['saw']): void => {
    record.observations.push({ at, saw: what });
    record.lastSeen = what;
    if (what !== 'unknown') record.foreign = event.type === 'resource.seenForeign';
  };
  const close = (status: ResourceStatus): void => {
    record.status = status;
    record.resting = false;
    facts.closed = true;
  };

  if ('error' in event.data) {
    noteError(record.errors, at, event.data.call, event.data.error);
    noteRetryAfter(facts, at, event.data.error);
  }

  switch (event.type) {
    case 'resource.skipped':
      record.detail = event.data.detail;
      return close('not-attempted');
    case 'resource.bound':
      record.instance = event.data.instance;
      return resolveErrors(record.errors, event);
    case 'resource.captured':
      Object.assign(record, { baseline: event.data.baseline, manualRestore: event.data.manualRestore });
      return resolveErrors(record.errors, event);
    case 'resource.createSent':
    case 'resource.deleteSent':
      record.attempts.push({ at, call: event.data.call });
      record.status = 'unconfirmed';
      return;
    case 'resource.createUnanswered':
      facts.createUnanswered = true;
      return;
    case 'resource.created':
    case 'resource.adopted':
    case 'resource.uncovered':
      if (event.type !== 'resource.created') saw('present');
      Object.assign(record, { id: event.data.id, status: 'present', lastSeen: 'present' });
      if (event.type === 'resource.uncovered') Object.assign(record, { resting: true, detail: 'resolving found it' });
      return resolveErrors(record.errors, event);
    case 'resource.readSent':
      if (record.id !== null) record.status = 'unconfirmed';
      return;
    case 'resource.readFailed':
      return event.data.call === 'identify' ? undefined : saw('unknown');
    case 'resource.searchedEmpty':
    case 'resource.notYetVisible':
      return saw('unknown');
    case 'resource.seenPresent':
    case 'resource.stillPresent':
    case 'resource.seenForeign':
      return saw('present');
    case 'resource.deleteAccepted':
    case 'resource.deleteUnanswered':
      facts.deleteLanded = true;
      return;
    case 'resource.ruledOut':
      saw('absent');
      close(facts.createUnanswered ? 'absent-after-expiry' : 'not-created');
      return resolveErrors(record.errors, event);
    case 'resource.seenAbsent':
      saw('absent');
      close(record.baseline !== null ? 'restored' : facts.deleteLanded ? 'removed' : 'absent');
      return resolveErrors(record.errors, event);
    case 'resource.gaveUp':
      Object.assign(record, { status: 'unconfirmed', resting: true, detail: event.data.detail });
      return;
    case 'resource.woken':
    case 'resource.resolveRequested':
      Object.assign(record, { resting: false, detail: null });
      return;
    case 'resource.writtenOff':
      record.detail = event.data.reason;
      return close('written-off');
    case 'resource.createRejected':
    case 'resource.createDropped':
    case 'resource.probeSent':
    case 'resource.deferred':
    case 'resource.deleteMissed':
    case 'resource.deleteRejected':
      return;
    default:
      event satisfies never;
  }
}

/** The one resource that an event can say something about. The calls of the task and the artifacts go to the host. */
export function subjectOf(event: NewEvent): string {
  return isOf('resource', event) ? event.data.name : 'host';
}

/** What an event changes for its subject. */
export function applyToResource(facts: Draft<ResourceFacts>, event: TimedEvent): void {
  if (isOf('resource', event)) applyOwnEvent(facts, event);
  else if (
    event.type === 'task.callFailed' ||
    event.type === 'task.sessionCallFailed' ||
    event.type === 'artifacts.callFailed'
  ) {
    noteRetryAfter(facts, event.at, event.data.error);
  } else if (event.type === 'task.answeredLate' && event.data.call === 'report' && event.data.error) {
    noteRetryAfter(facts, event.at, event.data.error);
  }
}

/** A resource waits from its `deferred` until its teardown goes on, for those of its `deleteAfter` that are open. */
export function noteWaits(resources: Draft<CleanupFacts>, event: TimedEvent, { inventory }: Plan): void {
  if (!isOf('resource', event)) return;
  const { type, data } = event;
  for (const { resource, deleteAfter } of inventory) {
    if (!deleteAfter?.length) continue;
    const record = resources[resource]?.record;
    if (record === undefined) continue;
    const isOwn = resource === data.name && type !== 'resource.woken';
    const waitsFor = isOwn ? (type === 'resource.deferred' ? deleteAfter : []) : record.waitingFor;
    record.waitingFor = waitsFor.filter((other) => !resources[other]?.closed);
  }
}

export const cleanupProjection: Projection<CleanupFacts> = {
  initial: ({ inventory }) => Object.fromEntries(inventory.map((planned) => [planned.resource, initialFacts(planned)])),

  apply(resources, event, plan) {
    const facts = resources[subjectOf(event)];
    if (facts !== undefined) applyToResource(facts, event);
    noteWaits(resources, event, plan);
  },
};
