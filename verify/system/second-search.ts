import { getAdjacencyMap } from '@xstate/graph';
import { fromTransition } from 'xstate';
import type { Model } from './model.js';
import { follow, rootOf } from './search.js';
import type { Node, Space } from './spaces.js';

type Choice = { readonly type: string; readonly option: ReturnType<Space['moves']>[number] };

/** How many states `@xstate/graph` finds in a space. It has the same moves and keys, and follows every move to its end. */
export function libraryStatesOf(model: Model, space: Space): number {
  const ignore = (): void => {};
  const logic = fromTransition(
    (node: Node, { option }: Choice) => follow(space, option, ignore) ?? node,
    rootOf(model, space, ignore),
  );
  const map = getAdjacencyMap(logic, {
    events: ({ context }) => space.moves(context).map((option, index) => ({ type: String(index), option })),
    serializeState: ({ context }) => space.key(context),
    serializeEvent: ({ type }) => type,
  });
  return Object.keys(map).length;
}
