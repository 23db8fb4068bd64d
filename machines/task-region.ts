import type { Region, State, Transitions } from './region.js';

const beforeStart: Transitions = { 'task.unavailable': 'unavailable', 'task.cancelled': 'cancelled' };

const afterExecute: Transitions = {
  'task.unresolved': 'unresolved',
  'task.cancelled': 'cancelled',
  'task.commandEnded': {},
};

/** A report is on its way. */
const asking: Transitions = {
  ...afterExecute,
  'task.succeeded': 'succeeded',
  'task.failed': 'failed',
  'task.timedOut': 'timedOut',
};

/** An outcome has no way out. What arrives later is kept as evidence. */
function outcome(description: string): State {
  return { description, tags: ['settled'], on: { 'task.answeredLate': {}, 'task.commandEnded': {} } };
}

export const taskRegion: Region = {
  description: 'What the task did.',
  initial: 'provisioning',
  states: {
    provisioning: {
      description: 'The resources are being created.',
      on: { ...beforeStart, 'task.readSent': { target: 'handshaking', guard: 'everyResourceIsPresent' } },
    },
    handshaking: {
      description: 'The host must match the pin before it gets any input.',
      on: { ...beforeStart, 'task.readSent': {}, 'task.callFailed': {}, 'task.handshakeMatched': 'staging' },
    },
    staging: {
      description: 'The inputs are being copied in.',
      on: { ...beforeStart, 'task.stageSent': {}, 'task.callFailed': {}, 'task.staged': 'ready' },
    },
    ready: {
      description: 'The task can start, if its deadline still fits before expiry.',
      on: { ...beforeStart, 'task.executeSent': 'running' },
    },
    running: {
      description: 'The task was sent, and is never sent again.',
      on: {
        ...asking,
        'task.commandSent': {},
        'task.callFailed': 'watching',
        'task.seenRunning': 'watching',
        'task.seenUnstarted': 'claiming',
      },
    },
    watching: {
      description: 'A broken connection is not an outcome. The host is asked for its report.',
      on: {
        ...asking,
        'task.readSent': {},
        'task.callFailed': {},
        'task.seenRunning': {},
        'task.seenUnstarted': 'claiming',
        'task.gaveUp': 'outOfContact',
        'task.waitEnded': 'overdue',
      },
    },
    claiming: {
      description: 'The task has not started. A stop races the supervisor for the one claim.',
      on: {
        ...afterExecute,
        'task.stopSent': {},
        'task.callFailed': {},
        'task.unavailable': 'unavailable',
        'task.seenRunning': 'watching',
        'task.gaveUp': 'outOfContact',
      },
    },
    outOfContact: {
      description: 'The host does not answer. It is asked again when the wait ends.',
      on: { ...afterExecute, 'task.waitEnded': 'overdue' },
    },
    overdue: {
      description: 'The wait has ended. Still running is a timeout, and no report is unresolved.',
      on: {
        ...asking,
        'task.readSent': {},
        'task.callFailed': {},
        'task.seenUnstarted': 'claiming',
        'task.overran': 'timedOut',
      },
    },
    succeeded: outcome('A trusted report shows exit 0 within the deadline.'),
    failed: outcome('The task exited non-zero, was killed, or changed a pinned asset.'),
    timedOut: outcome('The deadline passed, whatever the exit code.'),
    unavailable: outcome('The task never started. That is not its failure, and the run can be retried.'),
    unresolved: outcome('The host is gone, or gave no report that can be trusted.'),
    cancelled: outcome('The run was cancelled before the task had an outcome.'),
  },
};
