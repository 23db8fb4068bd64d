import { getAdjacencyMap } from '@xstate/graph';
import { fromTransition } from 'xstate';
import { Memo } from '../dist/verify/system/memo.js';
import { follow, rootOf } from '../dist/verify/system/search.js';

/**
 * How many states `@xstate/graph` finds in one of the proof's spaces, with the same moves and the same keys. Unless it
 * `remembers` as the proof does, its transition function calls the core, the projections and the world at every step.
 */
export function libraryStatesOf(model, space, { remembers, visit = () => {} }) {
  const logic = fromTransition(
    (node, { option }) => follow(space, option, visit) ?? node,
    rootOf(model, space, visit, new Memo(remembers)),
  );
  const map = getAdjacencyMap(logic, {
    events: ({ context }) => space.moves(context).map((option, index) => ({ type: String(index), option })),
    serializeState: ({ context }) => space.key(context).join(),
    serializeEvent: ({ type }) => type,
  });
  return Object.keys(map).length;
}
