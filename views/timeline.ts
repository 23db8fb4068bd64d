import { isOf, type NewEvent, type TimedEvent, type Transition } from '../events/event.js';
import { plain } from './plain.js';

/** The region that an event belongs to, or `run`. */
export function regionOf(event: NewEvent): string {
  return isOf('resource', event) ? event.data.name : event.type.slice(0, event.type.indexOf('.'));
}

/** What happened, in a few words, such as "delete rejected: 503 service unavailable". It may hold users' text. */
export function describeEvent(event: NewEvent): string {
  const { data } = event;
  const words = event.type
    .slice(event.type.indexOf('.') + 1)
    .replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  const named = 'call' in data ? words.replace(/^(read|call|create|delete)\b/, data.call) : words;
  // An `unanswered` event also covers a reply such as a 500, which does not say what happened, so it reads as "in
  // doubt".
  const what = named.replace(/ unanswered$/, ' in doubt');

  if (event.type === 'task.answeredLate') return `${event.data.call} answered late`;
  if (event.type === 'artifacts.listed')
    return `listed ${event.data.items.length} item${event.data.items.length === 1 ? '' : 's'}`;
  if ('error' in data && data.error !== null)
    return `${what}: ${typeof data.error === 'string' ? data.error : data.error.message}`;
  if ('result' in data) {
    const { exitCode, signal, durationMs } = data.result;
    return `${what}: ${signal ?? `exit ${exitCode}`} after ${durationMs / 1000} s`;
  }
  if ('argv' in data) return `${what}: ${data.argv.join(' ')}`;
  if ('writes' in data) return `${what}: write ${data.writes}`;
  if ('reason' in data) return `${what}: ${data.reason}`;
  if ('detail' in data) return `${what}: ${data.detail}`;
  return 'id' in data ? `${what} ${data.id}` : what;
}

/** One line of a timeline, after its time. */
export function timelineEntry(event: NewEvent, transitions: readonly Transition[]): string {
  const region = regionOf(event);
  const moves = transitions.map((move) => (move.region === region ? move.to : `${move.region} ${move.to}`));
  return plain(`${region.padEnd(9)}  ${describeEvent(event)}${moves.length > 0 ? `  → ${moves.join(', ')}` : ''}`);
}

/** A run's events as lines of text, each with its time since the first. */
export function timeline(events: readonly (TimedEvent & { readonly transitions: readonly Transition[] })[]): string[] {
  const start = Date.parse(events[0]?.at ?? '');
  return events.map((event) => {
    const seconds = ((Date.parse(event.at) - start) / 1000).toFixed(2);
    return `${seconds.padStart(8)} s  ${timelineEntry(event, event.transitions)}`;
  });
}
