import type { Failure } from '../../events/command.js';
import type { RunEvent } from '../../events/event.js';
import type { PlannedResource } from '../../events/request.js';
import type { BareMoment } from '../moment.js';
import { type Conditions, firstFalse } from './gates.js';

// The gates that depend on real times and on history, which only a run of the real controller has. Their figures are
// the manual's, and are written out here so that a wrong one in the policy cannot pass itself.

export const timeOf = (event: RunEvent | undefined): number => Date.parse(event?.at ?? '');

/** The resource whose provider an event is about. */
export const subjectOf = ({ data }: RunEvent): string => ('name' in data ? data.name : 'host');

export const regionOf = (event: RunEvent): string =>
  'name' in event.data ? event.data.name : event.type.slice(0, event.type.indexOf('.'));

export const isSend = ({ type, data }: RunEvent): boolean => type.endsWith('Sent') && 'call' in data;

export function errorOf({ data }: RunEvent): Failure | undefined {
  return 'error' in data && typeof data.error === 'object' && data.error !== null ? data.error : undefined;
}

/** The events after the last one of any of these types. */
export function since(events: readonly RunEvent[], ...types: RunEvent['type'][]): RunEvent[] {
  return events.slice(events.findLastIndex(({ type }) => types.includes(type)) + 1);
}

const last = (events: readonly RunEvent[], type: RunEvent['type']): RunEvent | undefined =>
  events.findLast((event) => event.type === type);

/** When no create can land any more, by its provider's window or by a resolve. */
function landedBy(own: readonly RunEvent[], { createWindowMs, readLagMs, namesInstance }: PlannedResource): number {
  const windowEndsAt =
    timeOf(last(own, 'resource.createSent')) + (namesInstance ? 5000 : 0) + (createWindowMs ?? Infinity) + readLagMs;
  return Math.min(windowEndsAt, ...own.filter(({ type }) => type === 'resource.resolveRequested').map(timeOf));
}

/** Whether two searches were both sent once no create could land, and the second a second or more after the first's answer. */
function searchedTwice(own: readonly RunEvent[], from: number): boolean {
  const sentAt = timeOf(last(own, 'resource.readSent'));
  return own.some(
    (event, index) =>
      event.type === 'resource.searchedEmpty' && timeOf(own[index - 1]) >= from && sentAt - timeOf(event) >= 1000,
  );
}

function conditionsFor(
  event: RunEvent,
  earlier: readonly RunEvent[],
  planned: PlannedResource,
  { state, before }: BareMoment,
): Conditions {
  const { plan } = state;
  const now = timeOf(event);
  if (event.type.endsWith('readSent')) return {};
  const region = regionOf(event);
  const own = earlier.filter((other) => regionOf(other) === region);
  const has = (events: readonly RunEvent[], type: RunEvent['type']): boolean => last(events, type) !== undefined;
  const count = (events: readonly RunEvent[], ...types: RunEvent['type'][]): number =>
    events.filter(({ type }) => types.includes(type)).length;
  const fits = { 'too late for the deadline to fit': now + plan.request.deadlineMs + 30_000 <= plan.expiresAt };

  switch (event.type) {
    case 'resource.createSent':
      return {
        ...fits,
        'with no tries left':
          count(own, 'resource.createSent') < planned.tries &&
          own.every((other) => errorOf(other)?.kind !== 'refused' || other.type === 'resource.readFailed'),
        'though an earlier one may have landed': planned.idempotentCreate || !has(own, 'resource.createUnanswered'),
      };
    case 'task.executeSent': {
      const heard = since(earlier, 'run.resumed').filter(({ type }) => type === 'resource.created');
      const isHeld = ({ resource, oneTimeSecret }: PlannedResource): boolean =>
        !oneTimeSecret || heard.some((one) => subjectOf(one) === resource);
      return { ...fits, 'though a one-time secret is lost': plan.inventory.every(isHeld) };
    }
    case 'task.waitEnded':
      return {
        'before the deadline and 30 s have passed':
          now >= timeOf(last(own, 'task.executeSent')) + plan.request.deadlineMs + 30_000,
      };
    case 'resource.deleteSent': {
      const failed = count(
        since(own, 'resource.gaveUp'),
        'resource.deleteRejected',
        'resource.deleteUnanswered',
        'resource.deleteMissed',
      );
      const isSilent =
        planned.resource === 'host' && before.task.reason === 'no-report' && !has(own, 'resource.gaveUp');
      return {
        'by a resolve, which is only to look': !has(since(own, 'resource.woken'), 'resource.resolveRequested'),
        'with no read just before it': own.at(-1)?.type === 'resource.seenPresent',
        'within a minute of an accepted one': !(now - timeOf(last(own, 'resource.deleteAccepted')) < 60_000),
        'with no tries left': failed < planned.tries,
        'before the silent host was asked once more':
          !isSilent || has(since(earlier, 'task.unresolved'), 'task.readSent'),
      };
    }
    case 'resource.resolveRequested': {
      const from = planned.createWindowMs === null ? plan.expiresAt + 60_000 : landedBy(own, planned);
      return { 'while the create can still land': now >= from };
    }
    case 'resource.ruledOut':
      return {
        'without two searches, apart in time':
          !has(own, 'resource.createUnanswered') || searchedTwice(own, landedBy(own, planned)),
      };
    default:
      return {};
  }
}

/** Whether a call to the host has failed, and the host has not been read since. A pause may put that read off. */
function awaitsProbe(earlier: readonly RunEvent[]): boolean {
  const after = since(earlier, 'task.callFailed', 'artifacts.callFailed');
  if (after.length === earlier.length || earlier.some((event) => errorOf(event)?.retryAfterMs !== undefined))
    return false;
  return !after.some((event) => regionOf(event) === 'host' && !isSend(event));
}

export function brokenTiming(moment: BareMoment): string | undefined {
  const event = moment.event && moment.log?.at(-1);
  const planned = event && moment.state.plan.inventory.find(({ resource }) => resource === subjectOf(event));
  if (event === undefined || planned === undefined) return undefined;
  if (!isSend(event) && !/waitEnded|resolveRequested|ruledOut/.test(event.type)) return undefined;
  const earlier = moment.log?.slice(0, -1) ?? [];
  // The reply to a call that the run had stopped waiting for binds nothing.
  const pauses = (other: RunEvent): boolean =>
    other.type !== 'task.answeredLate' &&
    subjectOf(other) === planned.resource &&
    timeOf(other) + (errorOf(other)?.retryAfterMs ?? 0) > timeOf(event);
  const problem = firstFalse({
    'during a retry-after':
      !isSend(event) || !earlier.some((other) => errorOf(other)?.retryAfterMs !== undefined && pauses(other)),
    'before the host was read after a failed call': !isSend(event) || 'name' in event.data || !awaitsProbe(earlier),
    ...conditionsFor(event, earlier, planned, moment),
  });
  return problem && `${event.type} of the ${planned.resource} comes ${problem}`;
}
