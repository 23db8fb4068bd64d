import { activityOf, scheduleOf } from '../../machines/activity.js';
import { unconfirmedScopes } from '../../machines/queries.js';
import type { Moment } from '../moment.js';
import { firstFalse } from './gates.js';

/** What `list`, `cleanup` and admission would make of the run if its driver left, or died, at this step. */
export function hiddenRun({ state, record, log }: Moment): string | undefined {
  const { now } = state.context;
  const left = scheduleOf(state, now, false);
  const died = scheduleOf(state, now, true);
  const isOpen = record.usage.reservation.status === 'held';
  if (!isOpen) return left.open || left.resting || died.open ? 'a closed run is listed as open' : undefined;

  const resumed = log?.findLast((event) => event.type === 'run.resumed');
  const hasWorker = (resumed ? resumed.data.queued : state.plan.queued) === true;
  const blocking = unconfirmedScopes(state);
  const resources = Object.entries(record.cleanup.resources);
  const isUnconfirmed = (name: string): boolean => state.position.of(name) === 'unconfirmed';
  return firstFalse({
    'an open run is listed as closed': left.open && died.open,
    'a run that no worker has is not stuck':
      activityOf(left, false, now) ===
      (hasWorker && !left.resting && now < (left.queuedUntil ?? 0) ? 'queued' : 'stuck'),
    'a run whose driver died is not stuck': activityOf(died, false, now) === 'stuck',
    'a run with a driver is not driven': activityOf(died, true, now) === 'driven',
    'a run rests with no command to move it': !left.resting || record.next.length > 0,
    'a run with no driver is never due': left.dueAt !== null && left.dueAt >= now && left.dueAt < Infinity,
    'an unconfirmed create does not keep new runs out': resources.every(
      ([name, { scope }]) => !isUnconfirmed(name) || blocking.includes(scope),
    ),
    'a settled create keeps new runs out': blocking.every((scope) =>
      resources.some(([, one]) => one.scope === scope && one.status === 'unconfirmed' && one.id === null),
    ),
  });
}
