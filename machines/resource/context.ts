import type { Failure } from '../../events/command.js';
import type { EventOf } from '../../events/event.js';
import { policy } from '../../events/policy.js';
import type { PlannedResource } from '../../events/request.js';
import type { Snapshot } from '../../events/resource.js';
import type { CallState } from '../call-state.js';
import { backoffAt, freshCalls, isFar, type Pace, pollMs, sentCall } from '../call-state.js';

export interface ResourceContext extends CallState {
  /** The engine, cluster or account that it is bound to. */
  readonly instance: string | null;
  readonly id: string | null;
  readonly revision: string | null;
  readonly baseline: Snapshot | null;
  /** Tries left for the create or the delete. The reads between them have `tries`. */
  readonly sends: number;
  /** The provider's retry-after. The host's also binds the task and the artifacts. */
  readonly notBeforeAt: number;
  /** When the provider's read lag ends. Until then, "not found" proves nothing. */
  readonly visibleAt: number;
  /** When an unanswered create can no longer land unseen, if the provider has a window. */
  readonly landsByAt: number | null;
  /** Set by the first empty search after `landsByAt`: when a second one settles the create. */
  readonly searchAgainAt: number | null;
  /** When a delete that the provider accepted may be sent again. */
  readonly resendAt: number;
  /** When an accepted delete has had its time to show. */
  readonly patienceEndsAt: number | null;
  /** A host call failed, so the host is to be read before the next. */
  readonly suspect: boolean;
  /** The read after a failed host call showed another owner, so it must get no input or secret. */
  readonly disowned: boolean;
  /** Whether the task needs a secret that only a driver's memory holds. */
  readonly secret: 'none' | 'held' | 'lost';
  /** The controller gave up on the create. While that is unconfirmed, its scope takes no new run. */
  readonly givenUp: boolean;
}

export function initialResource(tries: number): ResourceContext {
  return {
    instance: null,
    id: null,
    revision: null,
    baseline: null,
    sends: tries,
    notBeforeAt: 0,
    visibleAt: 0,
    landsByAt: null,
    searchAgainAt: null,
    resendAt: 0,
    patienceEndsAt: null,
    suspect: false,
    disowned: false,
    secret: 'none',
    givenUp: false,
    ...freshCalls(tries),
  };
}

export function withRetryAfter(context: ResourceContext, { retryAfterMs }: Failure, now: number): ResourceContext {
  if (retryAfterMs === undefined) return context;
  return { ...context, notBeforeAt: Math.max(context.notBeforeAt, now + retryAfterMs) };
}

/** A create or a delete failed. The read that follows has a full budget of its own. */
function sendFailed(context: ResourceContext, error: Failure, pace: Pace): ResourceContext {
  const sends = error.kind === 'refused' ? 0 : context.sends - 1;
  const dueAt = error.kind === 'stale' ? pace.now : backoffAt(pace, sends);
  return { ...withRetryAfter(context, error, pace.now), inFlight: null, sends, dueAt };
}

function readFailed(context: ResourceContext, refused: boolean, pace: Pace): ResourceContext {
  const tries = refused ? 0 : context.tries - 1;
  return { ...context, inFlight: null, tries, dueAt: backoffAt(pace, tries) };
}

/** Waiting uses no tries. The next read comes at the next poll, or at `moment` if that is sooner. */
function waiting(context: ResourceContext, moment: number, { now, budget }: Pace): ResourceContext {
  const dueAt = Math.min(now + pollMs(context.polls), moment);
  return { ...context, inFlight: null, tries: budget, polls: context.polls + 1, dueAt };
}

/** The reply to a probe: the read that follows a failed host call. It has one try, and spends none of the teardown's. */
function probed(context: ResourceContext, event: EventOf<'resource'>, now: number): ResourceContext {
  const answered = { ...context, inFlight: null, suspect: false };
  if (event.type === 'resource.readFailed') return withRetryAfter(answered, event.data.error, now);
  if (event.type === 'resource.notYetVisible') return answered;
  return { ...answered, visibleAt: 0, disowned: event.type === 'resource.seenForeign' };
}

export function foldResource(
  context: ResourceContext,
  event: EventOf<'resource'>,
  planned: PlannedResource,
  pace: Pace,
): ResourceContext {
  const { now, budget } = pace;
  if (context.suspect && context.inFlight !== null) return probed(context, event, now);

  const found = (id: string, visibleAt: number, secret: ResourceContext['secret']): ResourceContext => ({
    ...context,
    ...freshCalls(budget),
    id,
    sends: budget,
    visibleAt,
    landsByAt: null,
    searchAgainAt: null,
    secret,
    givenUp: false,
  });
  const unshared = planned.oneTimeSecret ? 'lost' : 'none';

  switch (event.type) {
    case 'resource.bound':
      return { ...context, ...freshCalls(budget), instance: event.data.instance };
    case 'resource.captured':
      return { ...context, ...freshCalls(budget), baseline: event.data.baseline };
    case 'resource.createSent': {
      const { createWindowMs, readLagMs } = planned;
      // A bound create leaves only once its instance has answered.
      const sentByAt = now + (context.instance === null ? 0 : policy.identifyMs);
      const landsByAt = createWindowMs === null ? null : sentByAt + createWindowMs + readLagMs;
      return { ...context, inFlight: sentCall(event.data.call), landsByAt, searchAgainAt: null };
    }
    case 'resource.created':
      return found(event.data.id, now + planned.readLagMs, event.data.hasSecrets ? 'held' : unshared);
    case 'resource.adopted':
    case 'resource.uncovered':
      return found(event.data.id, 0, unshared);
    case 'resource.createRejected':
      return sendFailed(context, event.data.error, pace);
    case 'resource.createUnanswered': {
      const failed = { ...sendFailed(context, event.data.error, pace), visibleAt: now + planned.readLagMs };
      return planned.idempotentCreate ? failed : { ...failed, sends: 0, dueAt: now };
    }
    case 'resource.createDropped':
      return { ...context, ...freshCalls(budget), sends: 0, landsByAt: null };

    case 'resource.probeSent':
    case 'resource.readSent': {
      const countsFrom = context.searchAgainAt ?? context.landsByAt;
      const final = countsFrom !== null && now >= countsFrom;
      const inFlight = sentCall(event.data.call, { early: now < context.visibleAt, final });
      return { ...context, inFlight, suspect: event.type === 'resource.probeSent' };
    }
    case 'resource.readFailed':
      return readFailed(withRetryAfter(context, event.data.error, now), event.data.error.kind === 'refused', pace);
    case 'resource.searchedEmpty':
      if (context.inFlight?.final || context.searchAgainAt !== null) {
        const searchAgainAt = context.searchAgainAt ?? now + policy.searchGapMs;
        return { ...context, inFlight: null, tries: budget, searchAgainAt, dueAt: searchAgainAt };
      }
      if (context.inFlight?.early) return waiting(context, context.visibleAt, pace);
      if (context.landsByAt !== null && !isFar(context.landsByAt, now))
        return waiting(context, context.landsByAt, pace);
      return readFailed(context, false, pace);
    case 'resource.notYetVisible':
      return waiting(context, context.visibleAt, pace);
    case 'resource.stillPresent':
      return waiting(context, context.resendAt, pace);
    case 'resource.seenPresent':
      return { ...context, ...freshCalls(budget), revision: event.data.revision, visibleAt: 0 };
    case 'resource.seenForeign':
      return { ...readFailed(context, true, pace), visibleAt: 0 };

    case 'resource.deleteSent': {
      const resendAt = context.patienceEndsAt === null ? 0 : now + policy.resendMs;
      return { ...context, inFlight: sentCall(event.data.call), revision: null, resendAt };
    }
    case 'resource.deleteAccepted': {
      const patienceEndsAt = context.patienceEndsAt ?? now + policy.patienceMs;
      return { ...context, inFlight: null, resendAt: now + policy.resendMs, patienceEndsAt };
    }
    case 'resource.deleteMissed':
      return { ...context, inFlight: null, sends: context.sends - 1 };
    case 'resource.deleteRejected':
      return sendFailed(context, event.data.error, pace);
    case 'resource.deleteUnanswered':
      return sendFailed(context, event.data.error, pace);

    case 'resource.gaveUp': {
      // The fresh budget is for the search or the teardown. A create that was given up on is never sent again.
      const givenUp = context.id === null;
      const sends = givenUp ? 0 : budget;
      return { ...context, ...freshCalls(budget), sends, revision: null, patienceEndsAt: null, givenUp };
    }
    case 'resource.skipped':
    case 'resource.ruledOut':
    case 'resource.seenAbsent':
    case 'resource.writtenOff':
      return { ...context, inFlight: null, suspect: false, givenUp: false };
    case 'resource.resolveRequested':
      // Whoever resolves a create vouches that it can no longer land.
      return { ...context, landsByAt: 0 };
    case 'resource.woken':
    case 'resource.deferred':
      return context;
  }
}
