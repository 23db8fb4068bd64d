import type { HostCall } from '../../events/command.js';
import { isFar, pollMs } from '../call-state.js';
import { atOnce, type Due, longRetryAfter, triesSpent } from '../due.js';
import type { ResourceState } from '../resource/states.js';
import type { RunState } from '../state.js';
import { resourceContext } from '../state.js';
import { endingEvent, exitCodeToTell, functionCutOff } from './function.js';

const underWay: ReadonlySet<ResourceState> = new Set(['planned', 'captured', 'creating', 'searching', 'present']);

/** What keeps the task from ever starting, if anything does. */
export function obstacle({ plan, position, context }: RunState): string | undefined {
  if (context.task.functionLost) return 'the process that held the task function died';
  for (const { resource } of plan.inventory) {
    if (position.of(resource) === 'gone') return `the ${resource} disappeared`;
    if (!underWay.has(position.of(resource))) return `the ${resource} could not be had`;
    if (resourceContext(context, resource).disowned) return `the ${resource} has another owner now`;
    if (resourceContext(context, resource).secret === 'lost') return `the one-time secret of the ${resource} was lost`;
  }
  return undefined;
}

/** The end of a task that has not started while its deadline still fitted before expiry. */
export function tooLate({ context }: RunState): Due {
  const event = { type: 'task.unavailable', data: { detail: 'the deadline no longer fits in the lifetime' } } as const;
  return { region: 'task', at: context.tooLateAt, event };
}

/**
 * Whether to ask for a missing report now. That waits until the artifacts are settled, when the host is likeliest to
 * answer, and the host's teardown waits for it in turn.
 */
export function mayAskLast({ position, context }: RunState): boolean {
  if (!context.task.owesLastAsk || !position.is('artifacts', 'settled')) return false;
  if (position.value.host !== 'present' && position.value.host !== 'waiting') return false;
  return !isFar(resourceContext(context, 'host').notBeforeAt, context.now);
}

/** A task that was sent ends as soon as a read shows that its host is gone, even with its own call in flight. */
export function hostLost({ position }: RunState): Due[] | undefined {
  if (position.value.host !== 'gone' || position.value.artifacts !== 'expected') return undefined;
  return atOnce('task', { type: 'task.unresolved', data: { cause: 'host-gone', detail: 'the host disappeared' } });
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
    type: 'task.readSent' | 'task.stageSent' | 'task.executeSent' | 'task.finishSent' | 'task.stopSent',
    call: HostCall,
  ): Due => ({
    region: 'task',
    at: Math.max(task.dueAt, host.notBeforeAt),
    event: { type, data: { call: call.call } },
    command: { region: 'task', resource: 'host', ...call },
  });

  /** The next step towards the task's start, unless the task can never start. */
  const beforeStart = (next: Due | undefined): Due[] => {
    const stalled = spent && position.value.task !== 'provisioning';
    const detail = obstacle(state) ?? (stalled ? `a call to prepare the host failed: ${why}` : undefined);
    if (detail !== undefined) return atOnce('task', { type: 'task.unavailable', data: { detail } });
    const until = context.tooLateAt;
    return next === undefined ? [tooLate(state)] : [{ until, ...next }, tooLate(state)];
  };

  const canFinish = !task.functionLost && task.functionEnd !== 'never-called' && task.finishesLeft > 0;

  /** Set if the function died before it ended, or the host cannot be told that it has. A deadline needs no telling. */
  const cutOff = (): Due[] | undefined => {
    const cannotTell = task.stillRunning && !canFinish && task.functionEnd !== 'deadline';
    return (task.functionEnd === null ? task.functionLost : cannotTell)
      ? atOnce('task', functionCutOff(task))
      : undefined;
  };

  /** Set if the host has not answered in all its tries. */
  const unanswered = (): Due[] | undefined => {
    if (!spent) return undefined;
    if (!task.waitEnded) return atOnce('task', { type: 'task.gaveUp', data: { detail: why } });
    return atOnce('task', {
      type: 'task.unresolved',
      data: { cause: 'no-report', detail: `the host gave no report: ${why}` },
    });
  };

  const waitEnded: Due = { region: 'task', at: task.waitEndsAt, event: { type: 'task.waitEnded', data: {} } };

  const report = (waitMs = 0): Due => send('task.readSent', { call: 'report', id, waitMs });
  const untilWaitEnds = (due: Due): Due[] => [{ until: task.waitEndsAt, ...due }, waitEnded];

  // After a failed call the host is read first. Only a finish does not wait for that, since the deadline is running.
  if (host.suspect && !task.stillRunning) return [];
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
      if (task.waitEnded) return cutOff() ?? [waitEnded];
      const next =
        task.stillRunning && canFinish
          ? send('task.finishSent', { call: 'finish', id, exitCode: exitCodeToTell(task) })
          : report(task.seenRunning && task.functionEnd === null ? pollMs(task.polls) : 0);
      return cutOff() ?? unanswered() ?? untilWaitEnds(next);
    }
    case 'parked': {
      const { deadlineAt = 0, idleAt = null, underWay: [oldest] = [] } = task.session ?? {};
      const deadline: Due = { region: 'task', at: deadlineAt, event: endingEvent({ interruptedBy: 'deadline' }) };
      if (idleAt === null) return [deadline];
      if (oldest === undefined)
        return [{ region: 'task', at: idleAt, event: { type: 'task.cancelled', data: { reason: 'idle' } } }];
      // Its caller may have died, so only the host can tell whether it is still under way.
      const asking = send('task.readSent', { call: 'command', id, commandId: oldest.id });
      return [{ ...asking, at: Math.max(asking.at, idleAt), until: deadlineAt }, deadline];
    }
    case 'claiming':
      return cutOff() ?? unanswered() ?? [send('task.stopSent', { call: 'stop', id, unstartedOnly: true })];
    case 'outOfContact':
      return cutOff() ?? untilWaitEnds(report());
    case 'overdue':
      return cutOff() ?? unanswered() ?? [report()];
    case 'unresolved':
      return mayAskLast(state) ? [report()] : [];
    case 'succeeded':
    case 'failed':
    case 'timedOut':
    case 'unavailable':
    case 'cancelled':
      return [];
  }
}
