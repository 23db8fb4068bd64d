import { isOf, type NewEvent, type TimedEvent, type Transition } from '../events/event.js';
import type { Plan } from '../events/request.js';
import { commandLine } from './job.js';
import { reportWords } from './late-report.js';
import { plain } from './plain.js';

/** The region that an event belongs to, or `run`. */
export function regionOf(event: NewEvent): string {
  return isOf('resource', event) ? event.data.name : event.type.slice(0, event.type.indexOf('.'));
}

function deferral(name: string, plan: Plan | undefined): string {
  const others = plan?.inventory.find(({ resource }) => resource === name)?.deleteAfter;
  if (plan === undefined || others === undefined) return 'waits for other resources';
  return `waits for ${others.join(', ')} until ${new Date(plan.expiresAt).toISOString().slice(0, 19)}Z`;
}

/** The words for an event whose type and common fields do not say enough. */
function ownWords({ type, data }: NewEvent, plan: Plan | undefined): string | undefined {
  switch (type) {
    case 'run.requested':
      return data.queued ? 'requested, and queued' : undefined;
    case 'run.resumed':
      if (data.placement) return `begun on ${data.placement.machine}`;
      return data.queued ? 'resumed from the queue' : undefined;
    case 'resource.bound':
      return `bound to ${data.instance}`;
    case 'resource.deferred':
      return deferral(data.name, plan);
    case 'task.commandEnded': {
      const ending = data.timedOut
        ? 'timed out'
        : (data.signal ?? (data.exitCode === null ? 'done' : `exit ${data.exitCode}`));
      return `command ended: ${data.error ?? ending}`;
    }
    case 'task.returned':
      return `function returned: exit ${data.exitCode}`;
    case 'task.threw':
      return `function threw${data.byPlatform ? " the platform's error" : ''}: ${data.message}`;
    case 'task.interrupted':
      return `function interrupted: ${data.by === 'deadline' ? 'the deadline passed' : 'the task ended on the host'}`;
    case 'task.answeredLate': {
      const answer = data.report === null ? data.error?.message : reportWords(data.report);
      return `${data.call} answered late${answer === undefined ? '' : `: ${answer}`}`;
    }
    case 'artifacts.listed':
      return `listed ${data.items.length} item${data.items.length === 1 ? '' : 's'}`;
    default:
      return undefined;
  }
}

/**
 * What happened, in a few words, such as "delete rejected: 503 service unavailable". It may hold users' text. With the
 * run's plan, it says what a resource waits for.
 */
export function describeEvent(event: NewEvent, plan?: Plan): string {
  const own = ownWords(event, plan);
  if (own !== undefined) return own;
  const { data } = event;
  const words = event.type
    .slice(event.type.indexOf('.') + 1)
    .replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  const named = 'call' in data ? words.replace(/^(read|call|session call|create|delete)\b/, data.call) : words;
  // An `unanswered` event also covers a reply such as a 500, which does not say what happened, so it reads as "in
  // doubt".
  const what = named.replace(/ unanswered$/, ' in doubt');

  if ('error' in data && data.error !== null)
    return `${what}: ${typeof data.error === 'string' ? data.error : data.error.message}`;
  if ('result' in data) {
    const { exitCode, signal, durationMs } = data.result;
    return `${what}: ${signal ?? `exit ${exitCode}`} after ${durationMs / 1000} s`;
  }
  if ('argv' in data) return `${what}: ${commandLine(data.argv)}`;
  if ('writes' in data) return `${what}: write ${data.writes}`;
  if ('reason' in data) return `${what}: ${data.reason}`;
  if ('detail' in data) return `${what}: ${data.detail}`;
  return 'id' in data ? `${what} ${data.id}` : what;
}

/** One line of a timeline, after its time. */
export function timelineEntry(event: NewEvent, transitions: readonly Transition[], plan?: Plan): string {
  const region = regionOf(event);
  const moves = transitions.map((move) => (move.region === region ? move.to : `${move.region} ${move.to}`));
  return plain(
    `${region.padEnd(9)}  ${describeEvent(event, plan)}${moves.length > 0 ? `  → ${moves.join(', ')}` : ''}`,
  );
}

/** A run's events as lines of text, each with its time since the first. */
export function timeline(events: readonly (TimedEvent & { readonly transitions: readonly Transition[] })[]): string[] {
  const [first] = events;
  const start = Date.parse(first?.at ?? '');
  const plan = first?.type === 'run.requested' ? first.data : undefined;
  return events.map((event) => {
    const seconds = ((Date.parse(event.at) - start) / 1000).toFixed(2);
    return `${seconds.padStart(8)} s  ${timelineEntry(event, event.transitions, plan)}`;
  });
}
