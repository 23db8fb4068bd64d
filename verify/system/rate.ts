import { getAdjacencyMap } from '@xstate/graph';
import { fromTransition } from 'xstate';
import type { Model } from './model.js';
import { follow, rootOf, search } from './search.js';
import type { Node, Space } from './spaces.js';

/** Both searches of one space, in one process. */
export interface Rates {
  readonly states: number;
  readonly libraryStates: number;
  readonly statesPerSecond: number;
  readonly libraryStatesPerSecond: number;
}

type Choice = { readonly type: string; readonly option: ReturnType<Space['moves']>[number] };

/** Walks one space with this search and with `@xstate/graph`, each with the same moves and keys, and no invariants. */
export async function compareRates(model: Model, newSpace: () => Space): Promise<Rates> {
  const ignore = (): void => {};
  const space = newSpace();
  const logic = fromTransition(
    (node: Node, { option }: Choice) => follow(space, option, ignore) ?? node,
    rootOf(model, space, ignore),
  );
  const libraryStart = performance.now();
  const map = getAdjacencyMap(logic, {
    events: ({ context }) => space.moves(context).map((option, index) => ({ type: String(index), option })),
    serializeState: ({ context }) => space.key(context),
    serializeEvent: ({ type }) => type,
  });
  const libraryStates = Object.keys(map).length;

  const start = performance.now();
  const { states } = await search(model, newSpace(), { invariants: [], maxStates: Infinity });
  const perSecond = (count: number, ms: number): number => Math.round((count / ms) * 1000);
  return {
    states,
    libraryStates,
    statesPerSecond: perSecond(states, performance.now() - start),
    libraryStatesPerSecond: perSecond(libraryStates, start - libraryStart),
  };
}
