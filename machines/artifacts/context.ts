import type { EventData, EventOf, ListedItem } from '../../events/event.js';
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
  /** The items past `next` that a stream has brought out of turn, as one bit each in words of 30. */
  readonly triedAhead: readonly number[];
  /** Streams in a row that have brought no file. */
  readonly emptyStreams: number;
  /** The SHA-256 of each input file that an artifact names. */
  readonly existing: Readonly<Record<string, string>>;
}

/** After this many empty streams, files are read one by one, so that one which breaks the stream costs no other. */
export const maxEmptyStreams = 2;
const wordBits = 30;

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
    triedAhead: [],
    emptyStreams: 0,
    existing: {},
    ...freshCalls(tries),
  };
}

/** The index of the item to read next, if any is left. */
export function currentItem({ items, next, deferred }: ArtifactsContext): number | undefined {
  return items !== null && next < items.length ? next : deferred[0];
}

/** Whether an item has bytes to read, and has had no try. */
export function isUntried({ items, next, triedAhead }: ArtifactsContext, index: number): boolean {
  const item = items?.[index];
  const isAhead = ((triedAhead[Math.floor(index / wordBits)] ?? 0) >> (index % wordBits)) & 1;
  return item?.reason === null && item.link === undefined && index >= next && !isAhead;
}

function firstUntried(context: ArtifactsContext, from: number): number {
  let next = from;
  while (next < (context.items?.length ?? 0) && !isUntried(context, next)) next++;
  return next;
}

function without(context: ArtifactsContext, item: number): ArtifactsContext {
  if (!isUntried(context, item)) return { ...context, deferred: context.deferred.filter((other) => other !== item) };
  if (item === context.next) return { ...context, next: firstUntried(context, item + 1) };
  const word = Math.floor(item / wordBits);
  const triedAhead = [...context.triedAhead];
  while (triedAhead.length <= word) triedAhead.push(0);
  triedAhead[word] = (triedAhead[word] ?? 0) | (1 << (item % wordBits));
  return { ...context, triedAhead };
}

function deferring(context: ArtifactsContext, item: number | undefined): ArtifactsContext {
  if (item === undefined) return context;
  const rest = without(context, item);
  return { ...rest, deferred: [...rest.deferred, item] };
}

function failed(
  context: ArtifactsContext,
  { call, error }: EventData['artifacts.callFailed'],
  pace: Pace,
): ArtifactsContext {
  const isStream = call === 'readFiles';
  if (context.inFlight?.final && !error.unsent) {
    // The stream was no one file's last try, so each still gets its own.
    return { ...context, inFlight: null, ...(isStream ? { emptyStreams: maxEmptyStreams } : { lastTryFailed: true }) };
  }
  const rest = isStream ? context : deferring(context, currentItem(context));
  // A refusal is about that file, so it must not use up the tries of those that have had none.
  if (call === 'readFile' && error.kind === 'refused' && isUntried(rest, rest.next)) return { ...rest, inFlight: null };
  // Even a refusal is tried again here, since the host may have the only copy.
  const tries = context.tries - 1;
  return { ...rest, inFlight: null, tries, dueAt: backoffAt(pace, tries) };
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
    case 'artifacts.readSent': {
      const { call } = event.data;
      const emptyStreams = context.emptyStreams + Number(call === 'readFiles');
      return { ...context, emptyStreams, inFlight: sentCall(call, { final: pace.now >= expiresAt }) };
    }
    case 'artifacts.stopped':
      return { ...context, ...fresh, shutOut: event.data.shutOut };
    case 'artifacts.callFailed':
      return failed(context, event.data, pace);
    case 'artifacts.listed': {
      const { items } = event.data;
      const required = items.filter((item) => item.required);
      const requiredUnsaved = required.filter(({ reason, link }) => reason === null && link === undefined).length;
      const requiredLost = required.some(({ reason }) => reason !== null);
      const listed = { ...context, ...fresh, items, requiredUnsaved, requiredLost };
      return { ...listed, next: firstUntried(listed, 0) };
    }
    case 'artifacts.collected':
    case 'artifacts.refused': {
      const { item, bytes } = event.data;
      const { required = false, checkpoint = false } = context.items?.[item] ?? {};
      return {
        ...without(context, item),
        ...fresh,
        ...(context.inFlight?.call === 'readFiles' && { inFlight: context.inFlight, emptyStreams: 0 }),
        requiredUnsaved: context.requiredUnsaved - Number(required),
        requiredLost: context.requiredLost || (required && event.type === 'artifacts.refused'),
        bytesLeft: context.bytesLeft - (checkpoint ? 0 : (bytes ?? 0)),
        lastTryFailed: false,
      };
    }
    case 'artifacts.fileFailed':
      return { ...deferring(context, event.data.item), emptyStreams: 0 };
    case 'artifacts.streamEnded':
      return { ...context, inFlight: null };
    case 'artifacts.gaveUp':
      return { ...context, ...fresh, emptyStreams: 0 };
    case 'artifacts.woken':
    case 'artifacts.abandoned':
    case 'artifacts.completed':
    case 'artifacts.missed':
      return context;
  }
}
