import type { EventsOf, Region, RunGuard, States, Transitions } from '../region.js';

const beforeStart = { 'task.unavailable': 'unavailable', 'task.cancelled': 'cancelled' } as const satisfies Transitions;

const afterExecute = {
  'task.unresolved': 'unresolved',
  'task.cancelled': 'cancelled',
  'task.commandEnded': {},
} as const satisfies Transitions;

/** A report is on its way. */
const asking = {
  ...afterExecute,
  'task.succeeded': 'succeeded',
  'task.failed': 'failed',
  'task.timedOut': 'timedOut',
} as const satisfies Transitions;

/** An outcome has no way out. What arrives later is kept as evidence. */
const outcome = { tags: ['settled'], on: { 'task.answeredLate': {}, 'task.commandEnded': {} } } as const;

const states = {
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
      'task.sessionCallFailed': {},
      'task.returned': {},
      'task.threw': {},
      'task.interrupted': {},
      'task.parked': 'parked',
      'task.callFailed': 'watching',
      'task.seenRunning': 'watching',
      'task.seenUnstarted': 'claiming',
    },
  },
  parked: {
    description: 'A session is open. Any process may use it, and between its calls none has to drive it.',
    on: {
      ...afterExecute,
      'task.commandSent': {},
      'task.sessionUsed': {},
      'task.sessionCallFailed': {},
      'task.readSent': {},
      'task.callFailed': {},
      'task.seenRunning': {},
      'task.returned': 'watching',
      'task.interrupted': 'watching',
    },
  },
  watching: {
    description: 'A broken connection is not an outcome. The host is asked for its report.',
    on: {
      ...asking,
      'task.readSent': {},
      'task.finishSent': {},
      'task.parked': 'parked',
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
    description: 'The host does not answer. It is asked again twice a minute.',
    on: {
      ...asking,
      'task.readSent': {},
      'task.callFailed': {},
      'task.seenRunning': 'watching',
      'task.seenUnstarted': 'claiming',
      'task.waitEnded': 'overdue',
    },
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
  succeeded: { description: 'A trusted report shows exit 0 within the deadline.', ...outcome },
  failed: { description: 'The task exited non-zero, was killed, or changed a pinned asset.', ...outcome },
  timedOut: { description: 'The deadline passed, whatever the exit code.', ...outcome },
  unavailable: {
    description: 'The task never started. That is not its failure, and the run can be retried.',
    ...outcome,
  },
  unresolved: {
    description:
      'The platform failed, or gave no report that can be trusted. A silent host is asked once more before it goes.',
    ...outcome,
    on: { ...outcome.on, 'task.readSent': {} },
  },
  cancelled: { description: 'The run was cancelled before the task had an outcome.', ...outcome },
} as const satisfies States;

const settled = { tags: ['settled'] } as const;

/** With no host there is nothing to prepare or to ask, so the task has only these states. */
const hostless = {
  provisioning: {
    ...states.provisioning,
    on: { ...beforeStart, 'task.parked': { target: 'parked', guard: 'everyResourceIsPresent' } },
  },
  parked: {
    description:
      'The caller has the resources, until it releases them or the deadline passes. No process has to drive it.',
    on: {
      'task.succeeded': 'succeeded',
      'task.failed': 'failed',
      'task.overran': 'timedOut',
      'task.cancelled': 'cancelled',
    },
  },
  succeeded: { description: 'The resources were released within the deadline.', ...settled },
  failed: { description: 'The resources were released in time, with an exit code other than 0.', ...settled },
  timedOut: { description: 'The deadline passed before a release.', ...settled },
  unavailable: { description: 'A resource could not be had, so the caller got none.', ...settled },
  cancelled: { description: states.cancelled.description, ...settled },
} as const satisfies States;

/** A state of the task region. */
export type TaskState = keyof typeof states;
export type TaskEvent = EventsOf<typeof states>;

export const taskRegion: Region = {
  description: 'What the task did.',
  initial: 'provisioning' satisfies TaskState,
  states: states satisfies States<TaskEvent, RunGuard, TaskState>,
};

export const hostlessTaskRegion: Region = {
  ...taskRegion,
  states: hostless satisfies States<TaskEvent, RunGuard, keyof typeof hostless & TaskState>,
};
