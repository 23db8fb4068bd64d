import type { EventsOf, Region, RunGuard, States, Transitions } from '../region.js';

const closing = { 'artifacts.completed': 'complete', 'artifacts.missed': 'missing' } as const satisfies Transitions;

const reported = { target: 'collecting', guard: 'taskAwaitsReport' } as const;

const states = {
  waiting: {
    description: 'No task has started, so there is nothing to save.',
    on: {
      'task.executeSent': { target: 'expected', guard: 'taskIsReady' },
      'artifacts.completed': { target: 'complete', guard: 'taskHasOutcome' },
      'artifacts.missed': { target: 'missing', guard: 'taskHasOutcome' },
    },
  },
  expected: {
    description: 'The task was sent. Its files are collected whatever the outcome.',
    on: {
      'task.succeeded': reported,
      'task.failed': reported,
      'task.timedOut': reported,
      'task.overran': { target: 'stopping', guard: 'taskIsOverdue' },
      'task.unresolved': 'stopping',
      'task.cancelled': 'stopping',
      'task.unavailable': { target: 'waiting', guard: 'taskIsBeingShutOut' },
    },
  },
  stopping: {
    description: 'No report shows that the task has ended, so it is stopped first.',
    on: {
      ...closing,
      'artifacts.stopSent': {},
      'artifacts.callFailed': {},
      'artifacts.stopped': 'collecting',
      'artifacts.gaveUp': 'heldUnstopped',
    },
  },
  collecting: {
    description: 'Each file is streamed out, hashed again, checked and stored.',
    on: {
      ...closing,
      'artifacts.readSent': {},
      'artifacts.callFailed': {},
      'artifacts.listed': {},
      'artifacts.collected': {},
      'artifacts.refused': {},
      'artifacts.fileFailed': {},
      'artifacts.streamEnded': {},
      'artifacts.gaveUp': 'held',
    },
  },
  heldUnstopped: {
    description: 'The task could not be stopped. The host is kept, since it may have the only copy.',
    tags: ['resting'],
    on: { 'artifacts.woken': 'stopping', 'artifacts.abandoned': 'missing' },
  },
  held: {
    description: 'A transfer keeps failing. The host is kept, since it may have the only copy.',
    tags: ['resting'],
    on: { 'artifacts.woken': 'collecting', 'artifacts.abandoned': 'missing' },
  },
  complete: { description: 'Every required artifact is saved.', tags: ['settled'] },
  missing: { description: 'A required artifact is missing for good.', tags: ['settled'] },
} as const satisfies States;

/** A state of the artifacts region. */
export type ArtifactsState = keyof typeof states;
export type ArtifactsEvent = EventsOf<typeof states>;

export const artifactsRegion: Region = {
  description: 'Which results were saved.',
  initial: 'waiting' satisfies ArtifactsState,
  states: states satisfies States<ArtifactsEvent, RunGuard, ArtifactsState>,
};

const { 'task.executeSent': _, ...unsent } = states.waiting.on;

/** With no host there are no files, so the region only waits for the outcome. */
export const hostlessArtifactsRegion: Region = {
  ...artifactsRegion,
  states: {
    waiting: { description: 'There is no host, so there is nothing to save.', on: unsent },
    complete: states.complete,
    missing: states.missing,
  },
};
