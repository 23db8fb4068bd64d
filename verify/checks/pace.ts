import type { RunEvent } from '../../events/event.js';
import type { Invariant } from '../invariants.js';
import type { Moment } from '../moment.js';
import { firstFalse } from './gates.js';
import { errorOf, isSend, regionOf, since, subjectOf, timeOf } from './timing.js';

// A run must neither hurry a provider nor dawdle. That only holds exactly for one run on a true clock, with no gate to
// wait at, so only the timed runs check it.

const starts: RunEvent['type'][] = ['run.resumed', 'resource.woken', 'artifacts.woken', 'resource.resolveRequested'];
const byOperator: RunEvent['type'][] = [...starts, 'resource.writtenOff', 'artifacts.abandoned', 'usage.reconciled'];

/** The failures in a row of a region's present step. A create or a delete keeps its count across the reads between. */
function failuresOf(own: readonly RunEvent[], call: string): RunEvent[] {
  const isKept = ['create', 'change', 'delete', 'restore'].includes(call);
  const ends = (event: RunEvent): boolean =>
    /gaveUp|waitEnded|createDropped/.test(event.type) || (!isKept && !isSend(event) && errorOf(event) === undefined);
  const step = own.slice(own.findLastIndex(ends) + 1);
  return step.filter(
    (event) =>
      errorOf(event) &&
      'call' in event.data &&
      (isKept ? event.data.call === call : event.data.call !== 'execute' && !/create|delete/.test(event.type)),
  );
}

function wrongPace(event: RunEvent, earlier: readonly RunEvent[], { state, before }: Moment): string | undefined {
  const { tries = 0 } = state.plan.inventory.find(({ resource }) => resource === subjectOf(event)) ?? {};
  // A probe has one try, and is no part of any step.
  const own = earlier
    .filter((other) => regionOf(other) === regionOf(event))
    .filter((other, index, all) => other.type !== 'resource.probeSent' && all[index - 1]?.type !== 'resource.probeSent')
    .filter(({ type }) => !/command|sessionCall|cancelled/.test(type));
  const previous = own.at(-1);
  const error = previous && errorOf(previous);
  const call = previous && 'call' in previous.data ? previous.data.call : '';
  // Each file but the last may be refused once without using a try.
  const others = before.artifacts.items.filter(({ status }) => status === 'pending').length - 1;
  const spared = call === 'readFile' && error?.kind === 'refused' ? others : 0;
  const failures = error ? failuresOf(own, call).length - spared : 0;
  const isPaused = earlier.some((other) => errorOf(other)?.retryAfterMs !== undefined);
  const wasSilent = since(own, 'task.seenRunning', 'task.seenUnstarted', 'task.waitEnded').some(
    ({ type }) => type === 'task.gaveUp',
  );
  const isBackoff =
    error?.kind === 'try-later' &&
    call !== 'execute' &&
    isSend(event) &&
    !wasSilent &&
    before.task.reason !== 'no-report';
  const fullMs = Math.min(1000 * 2 ** (failures - 1), 30_000);
  const waitedMs = timeOf(event) - timeOf(previous);
  const acceptedAt = timeOf(since(own, 'resource.gaveUp').find(({ type }) => type === 'resource.deleteAccepted'));
  const isIdle =
    earlier.length > 0 &&
    !byOperator.includes(event.type) &&
    (isSend(event) || /waitEnded|unavailable/.test(event.type));
  const givesUp =
    /gaveUp|createDropped/.test(event.type) &&
    (before.task.outcome === null) === (regionOf(event) === 'task' || event.type === 'resource.createDropped');

  return firstFalse({
    'sooner than its backoff allows': !isBackoff || failures >= tries || waitedMs >= fullMs / 2,
    'later than its backoff allows': !isBackoff || isPaused || waitedMs <= fullMs + 100,
    'with no tries left':
      !isSend(event) ||
      wasSilent ||
      failures < tries ||
      call !== Reflect.get(event.data, 'call') ||
      before.task.reason === 'no-report',
    'with tries left': !givesUp || isPaused || error?.kind !== 'try-later' || failures >= tries,
    'before an accepted delete has had 5 minutes':
      event.type !== 'resource.gaveUp' ||
      previous?.type !== 'resource.seenPresent' ||
      !(timeOf(event) - acceptedAt < 300_000) ||
      own.some(errorOf),
    'more than 6 minutes after a delete was accepted':
      event.type !== 'resource.deleteSent' || isPaused || !(timeOf(event) - acceptedAt > 360_000),
    'after more than half a minute in which nothing was tried':
      !isIdle || isPaused || timeOf(event) - timeOf(earlier.at(-1)) <= 30_100,
  });
}

export const pace: Invariant = {
  name: 'gates-kept',
  statement: 'Each try comes after its backoff and within its budget, and a run never sits idle',
  check(moment) {
    const event = moment.event && moment.log?.at(-1);
    const problem = event && wrongPace(event, moment.log?.slice(0, -1) ?? [], moment);
    return problem && `${event?.type} comes ${problem}`;
  },
};
