import type { EventsOf, Region, RunGuard, States } from '../region.js';

const states = {
  unreserved: { description: 'Nothing is logged yet.', on: { 'run.requested': 'reserved' } },
  reserved: {
    description: 'The modelled maximum is held against the budget until every resource is settled.',
    on: {
      'run.resumed': {},
      'run.cancelledLate': { guard: 'taskHasOutcome' },
      'usage.released': { target: 'released', guard: 'everythingIsSettled' },
    },
  },
  released: {
    description: 'The run is closed. An allowance for late charges stays until the bill arrives.',
    tags: ['settled'],
    on: { 'usage.reconciled': 'reconciled' },
  },
  reconciled: { description: 'The billed amount is known.', tags: ['settled'] },
} as const satisfies States;

/** A state of the usage region. */
export type UsageState = keyof typeof states;
export type UsageEvent = EventsOf<typeof states>;

export const usageRegion: Region = {
  description: 'What the run cost.',
  initial: 'unreserved' satisfies UsageState,
  states: states satisfies States<UsageEvent, RunGuard, UsageState>,
};
