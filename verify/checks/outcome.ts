import type { TaskRecord } from '../../projections/record.js';
import type { BareMoment } from '../moment.js';

type Ending = NonNullable<TaskRecord['reason']> | 'success' | 'cancelled';

/** How the task's process really ended, by the order of precedence that the manual gives. */
function realEnding({ truth }: BareMoment): Ending | 'nonsense' | undefined {
  const { result, outlivedWait, function: ended } = truth.task;
  if (truth.taskTimedOut) return 'timeout';
  // With no host there is no process, and the caller's release is all that ends the task.
  if (!truth.resources.host && ended !== null) return ended === 'passed' ? 'success' : 'exit-code';
  if (result === null) return outlivedWait ? 'timeout' : undefined;
  if (result.signal !== null || result.outOfMemory) return 'killed';
  if (result.integrityFailed) return 'integrity';
  if (result.exitCode === null) return 'nonsense';
  return result.exitCode === 0 ? 'success' : 'exit-code';
}

/** Whether the ground truth bears out this ending. */
function isTrue(said: Ending, moment: BareMoment): boolean {
  const { truth, event, record, state, readings } = moment;
  const real = realEnding(moment);
  const { function: ended, cutOff, died, outlivedWait, session } = truth.task;
  const isFunction = state.plan.request.phases.length === 0;
  // What befalls a task after the platform has cut its function off from it is the platform's doing.
  const isTasksOwn = !isFunction || ended === 'outlived' || !cutOff;
  switch (said) {
    case 'success':
      return real === said && (!isFunction || ended === 'passed');
    case 'exit-code':
      return real === said && (!isFunction || ended === 'failed');
    case 'killed':
    case 'integrity':
      return real === said && isTasksOwn;
    case 'timeout':
      return (real === said || outlivedWait || ended === 'outlived') && isTasksOwn;
    case 'sandbox-unavailable':
      return !truth.taskStarted && (truth.resources.host !== undefined || record.task.startedAt === null);
    case 'cancelled':
      return event?.type === 'task.cancelled';
    case 'idle':
      return session === undefined || (session.isIdle && !session.isRunning && ended === null);
    case 'platform-loss':
      if (!record.task.trusted) return real === 'nonsense' || ended === 'outlived' || truth.task.garbled === true;
      return !truth.resources.host?.exists || (isFunction && !died && (ended === 'platform' || cutOff));
    case 'no-report':
      return (isFunction && died) || truth.task.waitEndsAt <= readings.now;
  }
}

/** The fields that go with an ending, as the manual gives them. */
function fieldsOf(said: Ending, { truth, state }: BareMoment): Partial<TaskRecord> {
  const { result } = truth.task;
  const measured = truth.resources.host
    ? { signal: result?.signal, durationMs: result?.durationMs, outOfMemory: result?.outOfMemory ?? false }
    : { signal: null, containment: null };
  // In the search, a release that is no pass has the exit code 1.
  const exitCode = truth.resources.host ? result?.exitCode : 1;
  const failure = { outcome: 'failure', retryable: false, trusted: true } as const;
  switch (said) {
    case 'success':
      return { ...failure, ...measured, outcome: 'success', exitCode: 0 };
    case 'exit-code':
    case 'killed':
    case 'integrity':
      return { ...failure, ...measured, exitCode: exitCode === 0 ? null : exitCode };
    case 'timeout':
      return { ...failure, exitCode: null, durationMs: state.plan.request.deadlineMs };
    case 'sandbox-unavailable':
      return { ...failure, retryable: true, exitCode: null };
    case 'cancelled':
    case 'idle':
      return { ...failure, outcome: 'cancelled', exitCode: null };
    case 'platform-loss':
      return { outcome: 'unresolved', retryable: true, exitCode: null };
    case 'no-report':
      return { outcome: 'unresolved', retryable: false, trusted: false, exitCode: null };
  }
}

/** Compares an outcome with the ground truth, at the step that gives it. */
export function falseOutcome(moment: BareMoment): string | undefined {
  const { record, before, truth } = moment;
  const { task } = record;
  if (task.reason === 'sandbox-unavailable' && truth.taskStarted)
    return 'the task has started, and is called unavailable';
  if (task.outcome === null)
    return task.trusted || task.retryable ? 'a task with no outcome is trusted or retryable' : undefined;
  if (before.task.outcome !== null) return undefined;

  const said = task.reason ?? task.outcome;
  if (said === 'failure' || said === 'unresolved') return `the outcome ${said} has no reason`;
  if (!isTrue(said, moment))
    return `the task's true ending is ${realEnding(moment) ?? 'yet to come'}, and the record says ${said}`;
  const wrong = Object.entries(fieldsOf(said, moment)).find(([field, value]) => Reflect.get(task, field) !== value);
  return wrong && `after ${said}, ${wrong[0]} is ${Reflect.get(task, wrong[0])} and not ${wrong[1]}`;
}
