import type { EventOf, ListedItem } from '../../events/event.js';
import type { LoggedRequest } from '../../events/request.js';
import type { CallState } from '../call-state.js';
import { backoffAt, freshCalls, type Pace, sentCall } from '../call-state.js';

export interface ArtifactsContext extends CallState {
  readonly items: readonly ListedItem[] | null;
  /** The first item that has had no try. */
  readonly next: number;
  /** Items whose transfer failed. They go last, so that one bad file does not hold back the others. */
  readonly deferred: readonly number[];
  readonly requiredUnsaved: number;
  readonly requiredLost: boolean;
  readonly bytesLeft: number;
  readonly shutOut: boolean;
  /** The one try that is made after expiry has failed. */
  readonly lastTryFailed: boolean;
}

export function initialArtifacts({ artifacts, maxArtifactTotalBytes }: LoggedRequest, tries: number): ArtifactsContext {
  return {
    items: null,
    next: 0,
    deferred: [],
    requiredUnsaved: artifacts.filter(({ required }) => required).length,
    requiredLost: false,
    bytesLeft: maxArtifactTotalBytes,
    shutOut: false,
    lastTryFailed: false,
    ...freshCalls(tries),
  };
}

/** The index of the item to read next, if any is left. */
export function currentItem({ items, next, deferred }: ArtifactsContext): number | undefined {
  return items !== null && next < items.length ? next : deferred[0];
}

function firstUntried(items: ArtifactsContext['items'], from: number): number {
  let next = from;
  while (items?.[next]?.reason) next++;
  return next;
}

function withoutCurrent(context: ArtifactsContext): ArtifactsContext {
  if (currentItem(context) === context.next) return { ...context, next: firstUntried(context.items, context.next + 1) };
  return { ...context, deferred: context.deferred.slice(1) };
}

export function foldArtifacts(
  context: ArtifactsContext,
  event: EventOf<'artifacts'>,
  expiresAt: number,
  pace: Pace,
): ArtifactsContext {
  const fresh = freshCalls(pace.budget);
  switch (event.type) {
    case 'artifacts.stopSent':
    case 'artifacts.readSent':
      return { ...context, inFlight: sentCall(event.data.call, { final: pace.now >= expiresAt }) };
    case 'artifacts.stopped':
      return { ...context, ...fresh, shutOut: event.data.shutOut };
    case 'artifacts.callFailed': {
      if (context.inFlight?.final && !event.data.error.unsent)
        return { ...context, inFlight: null, lastTryFailed: true };
      const item = currentItem(context);
      const rest = item === undefined ? context : withoutCurrent(context);
      const deferred = item === undefined ? rest.deferred : [...rest.deferred, item];
      // Even a refusal is tried again here, since the host may have the only copy.
      const tries = context.tries - 1;
      return { ...rest, deferred, inFlight: null, tries, dueAt: backoffAt(pace, tries) };
    }
    case 'artifacts.listed': {
      const { items } = event.data;
      const required = items.filter((item) => item.required);
      const requiredUnsaved = required.filter(({ reason }) => reason === null).length;
      const requiredLost = requiredUnsaved < required.length;
      return { ...context, ...fresh, items, next: firstUntried(items, 0), requiredUnsaved, requiredLost };
    }
    case 'artifacts.collected':
    case 'artifacts.refused': {
      const required = context.items?.[event.data.item]?.required ?? false;
      return {
        ...withoutCurrent(context),
        ...fresh,
        requiredUnsaved: context.requiredUnsaved - Number(required),
        requiredLost: context.requiredLost || (required && event.type === 'artifacts.refused'),
        bytesLeft: context.bytesLeft - (event.data.bytes ?? 0),
        lastTryFailed: false,
      };
    }
    case 'artifacts.gaveUp':
      return { ...context, ...fresh };
    case 'artifacts.woken':
    case 'artifacts.abandoned':
    case 'artifacts.completed':
    case 'artifacts.missed':
      return context;
  }
}
