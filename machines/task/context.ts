import type { Command } from '../../events/command.js';
import type { EventOf } from '../../events/event.js';
import { policy } from '../../events/policy.js';
import { isFunctionTask, type LoggedRequest } from '../../events/request.js';
import { backoffAt, type CallState, freshCalls, type Pace, pollMs, sentCall } from '../call-state.js';
import type { SessionContext } from './session.js';
import { foldSession, openedSession } from './session.js';

/**
 * How an interactive task's function ended: with an exit code of its own, or not by itself. `call-failed`: it threw the
 * platform's error. `never-called`: the session did not open. `deadline` and `host`: the task ended first.
 */
export type FunctionEnd = number | 'call-failed' | 'never-called' | 'deadline' | 'host';

export interface TaskContext extends CallState {
  /** When the controller stops waiting for the task: a grace after its deadline. It is 0 until the task is sent. */
  readonly waitEndsAt: number;
  readonly waitEnded: boolean;
  readonly seenRunning: boolean;
  /** The outcome is `unresolved` by a failure that is known to be the platform's, so a retry is safe. */
  readonly lossConfirmed: boolean;
  /** The outcome is `unresolved` for want of a report, and the host has yet to be asked once more. */
  readonly owesLastAsk: boolean;
  /** An interactive task's function, and its session, died with their driver. */
  readonly functionLost: boolean;
  readonly functionEnd: FunctionEnd | null;
  /** The function has ended, and the host's last word is that the task has not. */
  readonly stillRunning: boolean;
  /** A failed call, a pause or the end of the wait has followed the function's end, so the host may not have heard of that in time. */
  readonly finishDelayed: boolean;
  readonly finishesLeft: number;
  /** The number of the last command. */
  readonly commands: number;
  /** Set once a session has been sent, or a run with no host has its resources. */
  readonly session: SessionContext | null;
}

export function initialTask(tries: number): TaskContext {
  return {
    waitEndsAt: 0,
    waitEnded: false,
    seenRunning: false,
    lossConfirmed: false,
    owesLastAsk: false,
    functionLost: false,
    functionEnd: null,
    stillRunning: false,
    finishDelayed: false,
    finishesLeft: tries,
    commands: 0,
    session: null,
    ...freshCalls(tries),
  };
}

export function foldTask(before: TaskContext, event: EventOf<'task'>, request: LoggedRequest, pace: Pace): TaskContext {
  const context = foldCalls(before, event, request, pace);
  if (request.session === undefined) return context;
  // A run with no host sends no execute, so its deadline runs from when it is parked.
  const opens = event.type === 'task.executeSent' || (event.type === 'task.parked' && before.session === null);
  if (opens) return { ...context, session: openedSession(request, pace.now) };
  if (before.session === null) return context;
  const session = foldSession(before.session, event, request, pace.now);
  // Whatever the answer about a command, the session's tries are kept for its end.
  if (before.session.isAsking && !session.isAsking) return { ...before, session, ...freshCalls(pace.budget) };
  // A session was running at its last call, so its finish needs no report first.
  return { ...context, session, stillRunning: context.stillRunning || event.type === 'task.returned' };
}

function foldCalls(context: TaskContext, event: EventOf<'task'>, request: LoggedRequest, pace: Pace): TaskContext {
  const { now, budget } = pace;
  // A poll is timed from its sending, so a host that holds a report back until the end is asked again at once.
  const sent = (call: Command['call']): TaskContext => ({
    ...context,
    inFlight: sentCall(call),
    dueAt: now + pollMs(context.polls),
    stillRunning: false,
  });

  switch (event.type) {
    case 'task.readSent':
    case 'task.stageSent':
    case 'task.stopSent':
      return sent(event.data.call);
    case 'task.finishSent':
      return { ...sent(event.data.call), finishesLeft: context.finishesLeft - 1 };
    case 'task.executeSent':
      return { ...context, inFlight: sentCall('execute'), waitEndsAt: now + request.deadlineMs + policy.reportGraceMs };
    case 'task.callFailed': {
      const { call, error } = event.data;
      const neverCalled = call === 'execute' && isFunctionTask(request) && !context.functionLost;
      const functionEnd = context.functionEnd ?? (neverCalled ? 'never-called' : null);
      const failed = { ...context, functionEnd, finishDelayed: functionEnd !== null };
      if (call === 'execute') return { ...failed, ...freshCalls(budget) };
      // With no tries left already, the host is out of contact.
      if (context.tries <= 0) return { ...failed, inFlight: null, dueAt: now + policy.recontactMs };
      const tries = error.kind === 'refused' && call !== 'finish' ? 0 : context.tries - 1;
      return { ...failed, inFlight: null, tries, dueAt: backoffAt(pace, tries) };
    }
    case 'task.seenRunning': {
      const stillRunning = context.functionEnd !== null;
      return { ...context, inFlight: null, tries: budget, polls: context.polls + 1, seenRunning: true, stillRunning };
    }
    case 'task.handshakeMatched':
    case 'task.staged':
    case 'task.seenUnstarted':
      return { ...context, ...freshCalls(budget) };
    case 'task.parked':
      return { ...context, seenRunning: true, ...freshCalls(budget) };
    case 'task.gaveUp':
      return { ...context, ...freshCalls(0), dueAt: now + policy.recontactMs };
    case 'task.waitEnded':
      return { ...context, ...freshCalls(budget), waitEnded: true, finishDelayed: context.functionEnd !== null };

    // These come from the caller or its function, while a call may be in flight.
    case 'task.returned':
      return { ...context, functionEnd: event.data.exitCode };
    case 'task.threw':
      return { ...context, functionEnd: event.data.byPlatform ? 'call-failed' : 1 };
    case 'task.interrupted':
      return { ...context, functionEnd: event.data.by };
    case 'task.sessionCallFailed':
      return event.data.error.retryAfterMs === undefined ? context : { ...context, finishDelayed: true };
    case 'task.commandSent':
      return { ...context, commands: event.data.command };
    case 'task.cancelled':
    case 'task.sessionUsed':
    case 'task.commandEnded':
      return context;

    case 'task.unresolved': {
      const { cause } = event.data;
      // A read of the host, and not the reply to the task's own call, shows that the host is gone.
      const inFlight = cause === 'host-gone' ? context.inFlight : null;
      const lossConfirmed = cause === 'host-gone' || cause === 'task-lost' || cause === 'call-failed';
      return { ...context, inFlight, dueAt: 0, lossConfirmed, owesLastAsk: cause === 'no-report' };
    }
    case 'task.succeeded':
    case 'task.failed':
    case 'task.timedOut':
    case 'task.overran':
    case 'task.unavailable':
    case 'task.answeredLate':
      return { ...context, inFlight: null, owesLastAsk: false };
  }
}
