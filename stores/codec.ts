import { CloseoutError } from '../events/errors.js';
import { eventTypes, formatVersion, type RunEvent } from '../events/event.js';
import { type SweepEvent, sweepEventTypes } from '../events/sweep-event.js';
import { chainHash } from './chain.js';
import type { Entry, Head, Store } from './store.js';

/** Any event of the log. */
export type LogEvent = RunEvent | SweepEvent;

/** The chart gives the same frozen list each time that it takes an edge. */
const transitionTexts = new WeakMap<LogEvent['transitions'], string>();

function textOf(transitions: LogEvent['transitions']): string {
  let text = transitionTexts.get(transitions);
  if (text === undefined) {
    text = JSON.stringify(transitions);
    if (Object.isFrozen(transitions)) transitionTexts.set(transitions, text);
  }
  return text;
}

/** Turns the next event of a stream into the text that is stored, chained to the entry before it. */
export function seal<Event extends LogEvent>(
  stream: string,
  previous: { readonly seq: number; readonly hash: string } | undefined,
  { at, type, data, transitions }: Pick<Event, 'at' | 'type' | 'data' | 'transitions'>,
): { readonly entry: Entry; readonly event: Event } {
  const seq = (previous?.seq ?? 0) + 1;
  // This is the text that JSON.stringify gives for the event without its hash, in two thirds of the time.
  const start = `{"v":${formatVersion},"runId":${JSON.stringify(stream)},"seq":${seq},"at":"${at}","type":"${type}"`;
  const body = `${start},"data":${JSON.stringify(data)},"transitions":${textOf(transitions)}}`;
  const hash = chainHash(previous?.hash ?? '', body);
  const event = { v: formatVersion, runId: stream, seq, at, type, data, transitions, hash };
  return { entry: { seq, body, hash }, event: event as unknown as Event };
}

function damaged(stream: string, problem: string): CloseoutError {
  return new CloseoutError('damaged', `The log of ${stream} is damaged: ${problem}.`);
}

export function decode(stream: string, { seq, body, hash }: Entry): LogEvent {
  let event: LogEvent;
  try {
    event = Object.assign(JSON.parse(body), { hash });
  } catch {
    throw damaged(stream, `event ${seq} is not JSON`);
  }
  if (event.v > formatVersion) {
    throw new CloseoutError('store-too-new', `${stream} is in format ${event.v}. Upgrade closeout to read it.`);
  }
  if (event.runId !== stream || event.seq !== seq) throw damaged(stream, `event ${seq} is out of place`);
  if (!Object.hasOwn(eventTypes, event.type) && !Object.hasOwn(sweepEventTypes, event.type)) {
    const what = `${stream} has an event of type ${JSON.stringify(event.type)}, which this closeout does not know.`;
    throw new CloseoutError('store-too-new', `${what} Upgrade closeout to read it.`);
  }
  return event;
}

/** Decodes entries that must follow `last` with no gap, each chained to the one before. */
export function decodeChain<Event extends LogEvent = RunEvent>(
  stream: string,
  entries: readonly Entry[],
  last: Pick<Entry, 'seq' | 'hash'>,
): NoInfer<Event>[] {
  let previous = last;
  return entries.map((entry) => {
    if (entry.seq !== previous.seq + 1) throw damaged(stream, `event ${previous.seq + 1} is missing`);
    if (entry.hash !== chainHash(previous.hash, entry.body))
      throw damaged(stream, `event ${entry.seq} was changed or moved`);
    previous = entry;
    return decode(stream, entry) as Event;
  });
}

/** A stream's events, checked against the hash chain and the head. Read the head first: the log may grow meanwhile. */
export async function readChecked<Event extends LogEvent = RunEvent>(
  store: Store,
  head: Head,
): Promise<NoInfer<Event>[]> {
  const { stream } = head;
  const entries = await store.read(stream);
  const events = decodeChain<Event>(stream, entries, { seq: 0, hash: '' });
  if (entries.length < head.seq) throw damaged(stream, `the events after ${entries.length} are missing`);
  if (entries[head.seq - 1]?.hash !== head.hash) throw damaged(stream, 'its events do not lead to its head');
  if (entries.length > head.seq && ((await store.head(stream))?.seq ?? 0) < entries.length) {
    throw damaged(stream, `the events after ${head.seq} are past its head`);
  }
  return events;
}

/** Decodes an entry that was read without its chain. Only the chain tells a newer event from a damaged one. */
export async function decodeAlone(store: Store, stream: string, entry: Entry): Promise<LogEvent> {
  try {
    return decode(stream, entry);
  } catch (error) {
    const head = await store.head(stream);
    if (head !== null) await readChecked(store, head);
    throw error;
  }
}
