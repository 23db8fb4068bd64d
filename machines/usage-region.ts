import type { Region } from './region.js';

export const usageRegion: Region = {
  description: 'What the run cost.',
  initial: 'unreserved',
  states: {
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
  },
};
