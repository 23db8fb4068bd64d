import assert from 'node:assert/strict';
import { search } from '../dist/verify/system/search.js';
import { chain } from '../dist/verify/system/searches.js';
import { focusedOn, together } from '../dist/verify/system/spaces.js';
import { libraryStatesOf } from './library-search.js';
import { figure, interleaved } from './measure.js';

const model = chain(false);
const oneFault = () => together(1, false);
const oneRegion = () => focusedOn('host', 'task');

/** States for each second of CPU time. Each round starts with nothing remembered, and neither side checks an invariant. */
async function against(spaceOf, { remembers }) {
  const counts = new Set();
  const rate = (statesOf) => async () => {
    const before = process.cpuUsage();
    const states = await statesOf(spaceOf());
    const { user, system } = process.cpuUsage(before);
    counts.add(states);
    return states / ((user + system) / 1e6);
  };
  const rates = await interleaved(
    7,
    rate(async (space) => (await search(model, space, { invariants: [], maxStates: Infinity })).states),
    rate((space) => libraryStatesOf(model, space, { remembers })),
  );
  assert.equal(counts.size, 1, 'both find the same states');
  return { ...rates, unit: 'states/s' };
}

export default async function proof() {
  return [
    figure('A search of all regions against @xstate/graph', {
      ...(await against(oneFault, { remembers: false })),
      atLeast: 5,
    }),
    figure('A search of one region against @xstate/graph', {
      ...(await against(oneRegion, { remembers: false })),
      atLeast: 5,
    }),
    figure("All regions, with the proof's memo lent to it", {
      ...(await against(oneFault, { remembers: true })),
      atLeast: 1,
    }),
  ];
}
