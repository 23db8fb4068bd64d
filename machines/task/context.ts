import type { EventOf } from '../../events/event.js';
import { policy } from '../../events/policy.js';
import type { CallState } from '../call-state.js';
import { backoffAt, freshCalls, type Pace, pollMs, sentCall } from '../call-state.js';

export interface TaskContext extends CallState {
  /** When the controller stops waiting for the task: a grace after its deadline. It is 0 until the task is sent. */
  readonly waitEndsAt: number;
  readonly waitEnded: boolean;
  readonly seenRunning: boolean;
  /** An interactive task's function died with its driver. */
  readonly functionLost: boolean;
  /** The outcome is `unresolved` because a read showed that the host is gone. */
  readonly lossConfirmed: boolean;
}

export function initialTask(tries: number): TaskContext {
  return {
    waitEndsAt: 0,
    waitEnded: false,
    seenRunning: false,
    functionLost: false,
    lossConfirmed: false,
    ...freshCalls(tries),
  };
}

export function foldTask(context: TaskContext, event: EventOf<'task'>, deadlineMs: number, pace: Pace): TaskContext {
  const { now, budget } = pace;
  switch (event.type) {
    case 'task.readSent':
    case 'task.stageSent':
    case 'task.stopSent':
      // A poll is timed from its sending, so a host that holds a report back until the end is asked again at once.
      return { ...context, inFlight: sentCall(event.data.call), dueAt: now + pollMs(context.polls) };
    case 'task.executeSent':
      return { ...context, inFlight: sentCall('execute'), waitEndsAt: now + deadlineMs + policy.reportGraceMs };
    case 'task.callFailed': {
      if (event.data.call === 'execute') return { ...context, ...freshCalls(budget) };
      const tries = event.data.error.kind === 'refused' ? 0 : context.tries - 1;
      return { ...context, inFlight: null, tries, dueAt: backoffAt(pace, tries) };
    }
    case 'task.seenRunning':
      return { ...context, inFlight: null, tries: budget, polls: context.polls + 1, seenRunning: true };
    case 'task.handshakeMatched':
    case 'task.staged':
    case 'task.seenUnstarted':
    case 'task.gaveUp':
      return { ...context, ...freshCalls(budget) };
    case 'task.waitEnded':
      return { ...context, ...freshCalls(budget), waitEnded: true };
    case 'task.cancelled':
    case 'task.commandSent':
    case 'task.commandEnded':
      // These come from the caller, while a call may be in flight.
      return context;
    case 'task.unresolved':
      return { ...context, inFlight: null, lossConfirmed: event.data.cause === 'host-gone' };
    case 'task.succeeded':
    case 'task.failed':
    case 'task.timedOut':
    case 'task.overran':
    case 'task.unavailable':
    case 'task.answeredLate':
      return { ...context, inFlight: null };
  }
}
