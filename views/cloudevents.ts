import type { RunEvent } from '../events/event.js';
import type { SweepEvent } from '../events/sweep-event.js';
import { regionOf } from './timeline.js';

/** An event in the JSON format of CloudEvents 1.0, with the `sequence` and `partitionkey` extensions. */
export interface CloudEvent<Data = RunEvent> {
  readonly specversion: '1.0';
  /** The event's hash, so an event that is exported twice is a duplicate, and no other is. */
  readonly id: string;
  readonly source: string;
  readonly type: string;
  /** The region that the event belongs to, or `run`. */
  readonly subject: string;
  readonly time: string;
  readonly sequence: string;
  readonly partitionkey: string;
  readonly datacontenttype: 'application/json';
  readonly data: Data;
}

function isSweep(event: RunEvent | SweepEvent): event is SweepEvent {
  return event.type.startsWith('sweep.');
}

/** Wraps an event of a run or a sweep as a CloudEvent. Its `data` is the whole event, so a receiver can project it. */
export function cloudEvent<Event extends RunEvent | SweepEvent>(event: Event): CloudEvent<Event> {
  const given: RunEvent | SweepEvent = event;
  return {
    specversion: '1.0',
    id: event.hash,
    source: `/closeout/${isSweep(given) ? 'sweeps' : 'runs'}/${encodeURIComponent(event.runId)}`,
    type: `closeout.${event.type}`,
    subject: isSweep(given) ? given.data.resource : regionOf(given),
    time: event.at,
    // Receivers compare sequences as strings.
    sequence: String(event.seq).padStart(10, '0'),
    partitionkey: event.runId,
    datacontenttype: 'application/json',
    data: event,
  };
}
