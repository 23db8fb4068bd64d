import assert from 'node:assert/strict';
import { search } from '../dist/verify/system/search.js';
import { chain } from '../dist/verify/system/searches.js';
import { libraryStatesOf } from '../dist/verify/system/second-search.js';
import { together } from '../dist/verify/system/spaces.js';
import { figure, interleaved } from './measure.js';

export default async function proof() {
  const model = chain(false);
  const counts = new Set();
  const rate = (statesOf) => async () => {
    const startedAt = performance.now();
    const states = await statesOf(together(1, false));
    counts.add(states);
    return states / ((performance.now() - startedAt) / 1000);
  };
  const rates = await interleaved(
    5,
    rate(async (space) => (await search(model, space, { invariants: [], maxStates: Infinity })).states),
    rate((space) => libraryStatesOf(model, space)),
  );
  assert.equal(counts.size, 1, 'both find the same states');
  return [figure("The proof's search against @xstate/graph", { ...rates, unit: 'states/s', atLeast: 5 })];
}
