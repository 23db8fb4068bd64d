import type { HostCall } from '../../events/command.js';
import { isFar, pollMs } from '../call-state.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from '../due.js';
import type { ResourceState } from '../resource/states.js';
import type { RunState } from '../state.js';
import { resourceContext } from '../state.js';

const underWay: ReadonlySet<ResourceState> = new Set(['planned', 'captured', 'creating', 'searching', 'present']);

/** What keeps the task from ever starting, if anything does. */
function obstacle({ plan, position, context }: RunState): string | undefined {
  if (context.task.functionLost) return 'the process that held the task function died';
  for (const { resource } of plan.inventory) {
    if (position.of(resource) === 'gone') return `the ${resource} disappeared`;
    if (!underWay.has(position.of(resource))) return `the ${resource} could not be had`;
    if (resourceContext(context, resource).disowned) return `the ${resource} has another owner now`;
    if (resourceContext(context, resource).secret === 'lost') return `the one-time secret of the ${resource} was lost`;
  }
  return undefined;
}

/** The next moves of the task's region, which has no call in flight. */
export function pendingForTask(state: RunState): Due[] {
  const { position, context } = state;
  const { task } = context;
  const host = resourceContext(context, 'host');
  const id = host.id ?? '';
  const paused = isFar(host.notBeforeAt, context.now);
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

  const unresolved = (cause: 'host-gone' | 'no-report', detail: string): Due[] =>
    atOnce('task', { type: 'task.unresolved', data: { cause, detail } });

  /** The next step towards the task's start, unless the task can never start. */
  const beforeStart = (next: Due | undefined): Due[] => {
    const stalled = spent && position.value.task !== 'provisioning';
    const detail = obstacle(state) ?? (stalled ? `a call to prepare the host failed: ${why}` : undefined);
    if (detail !== undefined) return atOnce('task', { type: 'task.unavailable', data: { detail } });
    const until = context.tooLateAt;
    const tooLate: Due = {
      region: 'task',
      at: until,
      event: { type: 'task.unavailable', data: { detail: 'the deadline no longer fits in the lifetime' } },
    };
    return next === undefined ? [tooLate] : [{ ...next, until }, tooLate];
  };

  /** Set if the task was sent, and no report can come any more. */
  const lost = (): Due[] | undefined => {
    if (position.value.host === 'gone') return unresolved('host-gone', 'the host disappeared');
    return task.functionLost ? unresolved('no-report', 'the process that ran the task function died') : undefined;
  };

  /** Set if the host has not answered in all its tries. */
  const unanswered = (): Due[] | undefined => {
    if (!spent) return undefined;
    if (task.waitEnded) return unresolved('no-report', `the host gave no report: ${why}`);
    return atOnce('task', { type: 'task.gaveUp', data: { detail: why } });
  };

  const waitEnded: Due = { region: 'task', at: task.waitEndsAt, event: { type: 'task.waitEnded', data: {} } };

  if (host.suspect) return [];
  switch (position.value.task) {
    case 'provisioning':
    case 'handshaking':
      return beforeStart(
        position.follow('task.readSent') ? send('task.readSent', { call: 'handshake', id }) : undefined,
      );
    case 'staging':
      return beforeStart(send('task.stageSent', { call: 'stage', id }));
    case 'ready':
      return beforeStart(send('task.executeSent', { call: 'execute', id }));
    case 'running':
    case 'watching': {
      if (task.waitEnded) return lost() ?? [waitEnded];
      const report = send('task.readSent', { call: 'report', id, waitMs: task.seenRunning ? pollMs(task.polls) : 0 });
      return lost() ?? unanswered() ?? [{ ...report, until: task.waitEndsAt }, waitEnded];
    }
    case 'claiming':
      return lost() ?? unanswered() ?? [send('task.stopSent', { call: 'stop', id, unstartedOnly: true })];
    case 'outOfContact':
      return lost() ?? [waitEnded];
    case 'overdue':
      return lost() ?? unanswered() ?? [send('task.readSent', { call: 'report', id, waitMs: 0 })];
    case 'succeeded':
    case 'failed':
    case 'timedOut':
    case 'unavailable':
    case 'unresolved':
    case 'cancelled':
      return [];
  }
}
