import type { Failure } from '../events/command.js';
import type { EventOf } from '../events/event.js';
import { policy } from '../events/policy.js';
import type { PlannedResource } from '../events/request.js';
import { flightOf, freshLane, type ResourceLedger } from './ledger.js';
import { backoffAt, isFar, type Pace, pollMs } from './pace.js';

export function withRetryAfter(ledger: ResourceLedger, { retryAfterMs }: Failure, now: number): ResourceLedger {
  if (retryAfterMs === undefined) return ledger;
  return { ...ledger, notBeforeAt: Math.max(ledger.notBeforeAt, now + retryAfterMs) };
}

/** A create or a delete failed. The read that follows has a full budget of its own. */
function sendFailed(ledger: ResourceLedger, error: Failure, pace: Pace): ResourceLedger {
  const sends = error.kind === 'refused' ? 0 : ledger.sends - 1;
  const dueAt = error.kind === 'stale' ? pace.now : backoffAt(pace, sends);
  return { ...withRetryAfter(ledger, error, pace.now), flight: null, sends, dueAt };
}

function readFailed(ledger: ResourceLedger, refused: boolean, pace: Pace): ResourceLedger {
  const tries = refused ? 0 : ledger.tries - 1;
  return { ...ledger, flight: null, tries, dueAt: backoffAt(pace, tries) };
}

/** Waiting uses no tries. The next read comes at the next poll, or at `moment` if that is sooner. */
function waiting(ledger: ResourceLedger, moment: number, { now, budget }: Pace): ResourceLedger {
  const dueAt = Math.min(now + pollMs(ledger.polls), moment);
  return { ...ledger, flight: null, tries: budget, polls: ledger.polls + 1, dueAt };
}

/** The reply to a probe. A probe has one try, and spends nothing of the teardown's budget. */
function probed(ledger: ResourceLedger, event: EventOf<'resource'>, now: number): ResourceLedger {
  const answered = { ...ledger, flight: null, suspect: false };
  if (event.type === 'resource.readFailed') return withRetryAfter(answered, event.data.error, now);
  if (event.type === 'resource.notYetVisible') return answered;
  return { ...answered, visibleAt: 0, disowned: event.type === 'resource.seenForeign' };
}

export function foldResource(
  ledger: ResourceLedger,
  event: EventOf<'resource'>,
  planned: PlannedResource,
  pace: Pace,
): ResourceLedger {
  const { now, budget } = pace;
  if (ledger.suspect && ledger.flight !== null) return probed(ledger, event, now);

  const found = (id: string, visibleAt: number, secret: ResourceLedger['secret']): ResourceLedger => ({
    ...ledger,
    ...freshLane(budget),
    id,
    sends: budget,
    visibleAt,
    landsByAt: null,
    secret,
    givenUp: false,
  });
  const unshared = planned.oneTimeSecret ? 'lost' : 'none';

  switch (event.type) {
    case 'resource.captured':
      return { ...ledger, ...freshLane(budget), baseline: event.data.baseline };
    case 'resource.createSent': {
      const { createWindowMs, readLagMs } = planned;
      const landsByAt = createWindowMs === null ? null : now + createWindowMs + readLagMs;
      return { ...ledger, flight: flightOf(event.data.call), landsByAt };
    }
    case 'resource.created':
      return found(event.data.id, now + planned.readLagMs, event.data.hasSecrets ? 'held' : unshared);
    case 'resource.adopted':
    case 'resource.uncovered':
      return found(event.data.id, 0, unshared);
    case 'resource.createRejected':
      return sendFailed(ledger, event.data.error, pace);
    case 'resource.createUnanswered': {
      const failed = { ...sendFailed(ledger, event.data.error, pace), visibleAt: now + planned.readLagMs };
      return planned.idempotentCreate ? failed : { ...failed, sends: 0, dueAt: now };
    }
    case 'resource.createDropped':
      return { ...ledger, ...freshLane(budget), sends: 0, landsByAt: null };

    case 'resource.probeSent':
    case 'resource.readSent': {
      const final = ledger.landsByAt !== null && now >= ledger.landsByAt;
      const flight = flightOf(event.data.call, { early: now < ledger.visibleAt, final });
      return { ...ledger, flight, suspect: event.type === 'resource.probeSent' };
    }
    case 'resource.readFailed':
      return readFailed(withRetryAfter(ledger, event.data.error, now), event.data.error.kind === 'refused', pace);
    case 'resource.searchedEmpty':
      if (ledger.flight?.early) return waiting(ledger, ledger.visibleAt, pace);
      if (ledger.landsByAt !== null && !isFar(ledger.landsByAt, now)) return waiting(ledger, ledger.landsByAt, pace);
      return readFailed(ledger, false, pace);
    case 'resource.notYetVisible':
      return waiting(ledger, ledger.visibleAt, pace);
    case 'resource.stillPresent':
      return waiting(ledger, ledger.resendAt, pace);
    case 'resource.seenPresent':
      return { ...ledger, ...freshLane(budget), revision: event.data.revision, visibleAt: 0 };
    case 'resource.seenForeign':
      return { ...readFailed(ledger, true, pace), visibleAt: 0 };

    case 'resource.deleteSent': {
      const resendAt = ledger.patienceEndsAt === null ? 0 : now + policy.resendMs;
      return { ...ledger, flight: flightOf(event.data.call), revision: null, resendAt };
    }
    case 'resource.deleteAccepted': {
      const patienceEndsAt = ledger.patienceEndsAt ?? now + policy.patienceMs;
      return { ...ledger, flight: null, resendAt: now + policy.resendMs, patienceEndsAt };
    }
    case 'resource.deleteMissed':
      return { ...ledger, flight: null, sends: ledger.sends - 1 };
    case 'resource.deleteRejected':
      return sendFailed(ledger, event.data.error, pace);
    case 'resource.deleteUnanswered':
      return sendFailed(ledger, event.data.error, pace);

    case 'resource.gaveUp': {
      // The fresh budget is for the search or the teardown. A create that was given up on is never sent again.
      const givenUp = ledger.id === null;
      const sends = givenUp ? 0 : budget;
      return { ...ledger, ...freshLane(budget), sends, revision: null, patienceEndsAt: null, givenUp };
    }
    case 'resource.skipped':
    case 'resource.ruledOut':
    case 'resource.seenAbsent':
    case 'resource.writtenOff':
      return { ...ledger, flight: null, suspect: false, givenUp: false };
    case 'resource.woken':
    case 'resource.resolveRequested':
      return ledger;
  }
}
