import assert from 'node:assert/strict';
import { search } from '../dist/verify/system/search.js';
import { chain } from '../dist/verify/system/searches.js';
import { together } from '../dist/verify/system/spaces.js';
import { libraryStatesOf } from './library-search.js';
import { figure, interleaved } from './measure.js';

/** Any one fault with three resources. Each round starts with nothing remembered, and neither side checks an invariant. */
export default async function proof() {
  const model = chain(false);
  const counts = new Set();
  const rate = (statesOf) => async () => {
    const startedAt = performance.now();
    const states = await statesOf(together(1, false));
    counts.add(states);
    return states / ((performance.now() - startedAt) / 1000);
  };
  const ours = rate(async (space) => (await search(model, space, { invariants: [], maxStates: Infinity })).states);
  const against = (remembers) =>
    interleaved(
      3,
      ours,
      rate((space) => libraryStatesOf(model, space, { remembers })),
    );
  const [plain, helped] = [await against(false), await against(true)];
  assert.equal(counts.size, 1, 'all find the same states');
  return [
    figure("The proof's search against @xstate/graph", { ...plain, unit: 'states/s', atLeast: 5 }),
    figure("The same, with the proof's memo lent to it", { ...helped, unit: 'states/s', atLeast: 1 }),
  ];
}
