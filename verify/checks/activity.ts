import { activityOf } from '../../machines/activity.js';
import type { BareMoment } from '../moment.js';
import { firstFalse } from './gates.js';

/** What `list`, `cleanup` and admission would make of the run if its driver left, or died, at this step. */
export function hiddenRun({ state, record, log, truth, event, readings }: BareMoment): string | undefined {
  const { now, left, died, unconfirmedScopes: blocking } = readings;
  const isOpen = record.usage.reservation.status === 'held';
  if (!isOpen) return left.open || left.resting || died.open ? 'a closed run is listed as open' : undefined;

  const resumed = log?.findLast((event) => event.type === 'run.resumed');
  const hasWorker = (resumed ? resumed.data.queued : state.plan.queued) === true;
  const resources = Object.entries(record.cleanup.resources);
  const isUnconfirmed = (name: string): boolean => state.position.of(name) === 'unconfirmed';
  const activity = activityOf(left, false, now);
  const { session } = truth.task;
  const isPaused = readings.paused.includes('host');
  // During a retry-after, the host cannot be asked whether a command still runs.
  const mayBeBusy = isPaused && record.task.commands > 0;
  const isDue = session !== undefined && ((session.isIdle && !mayBeBusy) || session.isPastDeadline);
  if (activity === 'parked' || event?.type === 'task.parked') {
    return firstFalse({
      'a session that has just opened is not parked': activity === 'parked' || isDue || readings.isHostBusy,
      'a run that is no open session is parked': record.task.parked && left.open && !left.resting,
      'a session is parked though its time has run out': activity !== 'parked' || !isDue,
      'a session is parked before its host is read':
        activity !== 'parked' || event?.type !== 'task.sessionCallFailed' || isPaused,
      'a parked session keeps its driver': activity !== 'parked' || readings.isParkedDriverLeaving,
      'a session whose driver died is not stuck': activityOf(died, false, now) === 'stuck',
    });
  }
  return firstFalse({
    'an open run is listed as closed': left.open && died.open,
    'a run that no worker has is not stuck':
      activity === (hasWorker && !left.resting && now < (left.queuedUntil ?? 0) ? 'queued' : 'stuck'),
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
