import type { HostCall } from '../events/command.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from './due.js';
import { ledgerOf } from './ledger.js';
import { isFar, pollMs } from './pace.js';
import type { RunState } from './step.js';

const underWay = new Set(['planned', 'captured', 'creating', 'searching', 'present']);
const beforeStart = new Set(['provisioning', 'handshaking', 'staging', 'ready']);

/** What keeps the task from ever starting, if anything does. */
function obstacle({ plan, position, ledger }: RunState): string | undefined {
  if (ledger.task.functionLost) return 'the process that held the task function died';
  for (const { resource } of plan.inventory) {
    if (position.of(resource) === 'gone') return `the ${resource} disappeared`;
    if (!underWay.has(position.of(resource))) return `the ${resource} could not be had`;
    if (ledgerOf(ledger, resource).disowned) return `the ${resource} has another owner now`;
    if (ledgerOf(ledger, resource).secret === 'lost') return `the one-time secret of the ${resource} was lost`;
  }
  return undefined;
}

/** The next moves of the task's region, which has no call in flight. */
export function pendingForTask(state: RunState): Due[] {
  const { position, ledger } = state;
  const { task } = ledger;
  const host = ledgerOf(ledger, 'host');
  const id = host.id ?? '';
  const paused = isFar(host.notBeforeAt, ledger.now);
  const spent = paused || task.tries <= 0;
  const why = paused ? longRetryAfter : triesSpent;

  const send = (
    type: 'task.readSent' | 'task.stageSent' | 'task.executeSent' | 'task.stopSent',
    call: HostCall,
  ): Due => ({
    region: 'task',
    at: Math.max(task.dueAt, host.notBeforeAt),
    event: { type, data: { call: call.call } },
    command: { region: 'task', resource: 'host', ...call },
  });

  if (position.is('task', 'settled') || host.suspect) return [];

  if (beforeStart.has(position.of('task'))) {
    const stalled = spent && position.of('task') !== 'provisioning';
    const detail = obstacle(state) ?? (stalled ? `a call to prepare the host failed: ${why}` : undefined);
    if (detail !== undefined) return atOnce('task', { type: 'task.unavailable', data: { detail } });

    const until = ledger.tooLateAt;
    const tooLate: Due = {
      region: 'task',
      at: until,
      event: { type: 'task.unavailable', data: { detail: 'the deadline no longer fits in the lifetime' } },
    };
    const next = (due: Due): Due[] => [{ ...due, until }, tooLate];
    if (position.of('task') === 'staging') return next(send('task.stageSent', { call: 'stage', id }));
    if (position.of('task') === 'ready') return next(send('task.executeSent', { call: 'execute', id }));
    if (position.follow('task.readSent') === null) return [tooLate];
    return next(send('task.readSent', { call: 'handshake', id }));
  }

  const unresolved = (cause: 'host-gone' | 'no-report', detail: string): Due[] =>
    atOnce('task', { type: 'task.unresolved', data: { cause, detail } });
  if (position.of('host') === 'gone') return unresolved('host-gone', 'the host disappeared');
  if (task.functionLost) return unresolved('no-report', 'the process that ran the task function died');

  const waitEnded: Due = { region: 'task', at: task.waitEndsAt, event: { type: 'task.waitEnded', data: {} } };
  if (position.of('task') === 'outOfContact') return [waitEnded];
  if (position.of('task') === 'watching' && task.waitEnded) return [waitEnded];
  if (spent && task.waitEnded) return unresolved('no-report', `the host gave no report: ${why}`);
  if (spent) return atOnce('task', { type: 'task.gaveUp', data: { detail: why } });
  if (position.of('task') === 'claiming') return [send('task.stopSent', { call: 'stop', id, unstartedOnly: true })];
  if (position.of('task') === 'overdue') return [send('task.readSent', { call: 'report', id, waitMs: 0 })];

  const waitMs = task.seenRunning ? pollMs(task.polls) : 0;
  return [{ ...send('task.readSent', { call: 'report', id, waitMs }), until: task.waitEndsAt }, waitEnded];
}
