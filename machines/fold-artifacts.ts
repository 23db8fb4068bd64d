import type { EventOf } from '../events/event.js';
import { type ArtifactsLedger, flightOf, freshLane } from './ledger.js';
import { backoffAt, type Pace } from './pace.js';

/** The index of the item to read next, if any is left. */
export function currentItem({ items, next, deferred }: ArtifactsLedger): number | undefined {
  return items !== null && next < items.length ? next : deferred[0];
}

function firstUntried(items: ArtifactsLedger['items'], from: number): number {
  let next = from;
  while (items?.[next]?.reason) next++;
  return next;
}

function withoutCurrent(ledger: ArtifactsLedger): ArtifactsLedger {
  if (currentItem(ledger) === ledger.next) return { ...ledger, next: firstUntried(ledger.items, ledger.next + 1) };
  return { ...ledger, deferred: ledger.deferred.slice(1) };
}

export function foldArtifacts(
  ledger: ArtifactsLedger,
  event: EventOf<'artifacts'>,
  expiresAt: number,
  pace: Pace,
): ArtifactsLedger {
  const fresh = freshLane(pace.budget);
  switch (event.type) {
    case 'artifacts.stopSent':
    case 'artifacts.readSent':
      return { ...ledger, flight: flightOf(event.data.call, { final: pace.now >= expiresAt }) };
    case 'artifacts.stopped':
      return { ...ledger, ...fresh, shutOut: event.data.shutOut };
    case 'artifacts.callFailed': {
      if (ledger.flight?.final && !event.data.error.unsent) return { ...ledger, flight: null, lastTryFailed: true };
      const item = currentItem(ledger);
      const rest = item === undefined ? ledger : withoutCurrent(ledger);
      const deferred = item === undefined ? rest.deferred : [...rest.deferred, item];
      // Even a refusal is tried again here, since the host may have the only copy.
      const tries = ledger.tries - 1;
      return { ...rest, deferred, flight: null, tries, dueAt: backoffAt(pace, tries) };
    }
    case 'artifacts.listed': {
      const { items } = event.data;
      const required = items.filter((item) => item.required);
      const requiredUnsaved = required.filter(({ reason }) => reason === null).length;
      const requiredLost = requiredUnsaved < required.length;
      return { ...ledger, ...fresh, items, next: firstUntried(items, 0), requiredUnsaved, requiredLost };
    }
    case 'artifacts.collected':
    case 'artifacts.refused': {
      const required = ledger.items?.[event.data.item]?.required ?? false;
      return {
        ...withoutCurrent(ledger),
        ...fresh,
        requiredUnsaved: ledger.requiredUnsaved - Number(required),
        requiredLost: ledger.requiredLost || (required && event.type === 'artifacts.refused'),
        bytesLeft: ledger.bytesLeft - (event.data.bytes ?? 0),
        lastTryFailed: false,
      };
    }
    case 'artifacts.gaveUp':
      return { ...ledger, ...fresh };
    case 'artifacts.woken':
    case 'artifacts.abandoned':
    case 'artifacts.completed':
    case 'artifacts.missed':
      return ledger;
  }
}
