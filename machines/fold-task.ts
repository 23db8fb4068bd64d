import type { EventOf } from '../events/event.js';
import { policy } from '../events/policy.js';
import { flightOf, freshLane, type TaskLedger } from './ledger.js';
import { backoffAt, type Pace, pollMs } from './pace.js';

export function foldTask(ledger: TaskLedger, event: EventOf<'task'>, deadlineMs: number, pace: Pace): TaskLedger {
  const { now, budget } = pace;
  switch (event.type) {
    case 'task.readSent':
    case 'task.stageSent':
    case 'task.stopSent':
      // A poll is timed from its sending, so a host that holds a report back until the end is asked again at once.
      return { ...ledger, flight: flightOf(event.data.call), dueAt: now + pollMs(ledger.polls) };
    case 'task.executeSent':
      return { ...ledger, flight: flightOf('execute'), waitEndsAt: now + deadlineMs + policy.reportGraceMs };
    case 'task.callFailed': {
      if (event.data.call === 'execute') return { ...ledger, ...freshLane(budget) };
      const tries = event.data.error.kind === 'refused' ? 0 : ledger.tries - 1;
      return { ...ledger, flight: null, tries, dueAt: backoffAt(pace, tries) };
    }
    case 'task.seenRunning':
      return { ...ledger, flight: null, tries: budget, polls: ledger.polls + 1, seenRunning: true };
    case 'task.handshakeMatched':
    case 'task.staged':
    case 'task.seenUnstarted':
    case 'task.gaveUp':
      return { ...ledger, ...freshLane(budget) };
    case 'task.waitEnded':
      return { ...ledger, ...freshLane(budget), waitEnded: true };
    case 'task.cancelled':
    case 'task.commandSent':
    case 'task.commandEnded':
      // These come from the caller, while a call may be in flight.
      return ledger;
    case 'task.succeeded':
    case 'task.failed':
    case 'task.timedOut':
    case 'task.overran':
    case 'task.unavailable':
    case 'task.unresolved':
    case 'task.answeredLate':
      return { ...ledger, flight: null };
  }
}
