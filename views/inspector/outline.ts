import type { AnyStateNodeConfig } from 'xstate';
import { mapValues } from '../../util/map-values.js';

// A machine's config can hold its context, an invoke's input, an action's params and `meta`. The viewer is someone
// else's page, so it gets a copy that is built from names alone.

const listOf = <Item>(given: Item | readonly Item[] | undefined): Item[] => [given ?? []].flat() as Item[];

/** The name of an action, a guard or an actor, however it is given. */
function nameOf(given: unknown): string {
  const name = typeof given === 'string' ? given : (Object(given).type ?? Object(given).name);
  return typeof name === 'string' && name !== '' ? name : 'inline';
}

function transitionsOf(given: unknown): object[] {
  return listOf(given).map((one) => {
    const { target, guard, actions, reenter } = typeof one === 'string' ? Object({ target: one }) : Object(one);
    return { target, guard: guard && nameOf(guard), actions: listOf(actions).map(nameOf), reenter };
  });
}

const ifGiven = (given: unknown): object[] | undefined => (given === undefined ? undefined : transitionsOf(given));

/** A machine's states and transitions, with the names of its guards, actions and actors, and none of its data. */
export function outlineOf(config: AnyStateNodeConfig): object {
  const { id, type, initial, history, target, description, tags } = config;
  return {
    id,
    type,
    initial: typeof initial === 'object' ? initial.target : initial,
    history,
    target,
    description,
    tags,
    entry: listOf(config.entry).map(nameOf),
    exit: listOf(config.exit).map(nameOf),
    on: mapValues({ ...config.on }, transitionsOf),
    after: mapValues({ ...config.after }, transitionsOf),
    always: ifGiven(config.always),
    onDone: ifGiven(config.onDone),
    invoke: listOf<unknown>(config.invoke).map((invoke) => {
      const { id, src, onDone, onError, onSnapshot } = Object(invoke);
      return {
        id,
        src: nameOf(src),
        onDone: ifGiven(onDone),
        onError: ifGiven(onError),
        onSnapshot: ifGiven(onSnapshot),
      };
    }),
    states: config.states && mapValues<AnyStateNodeConfig, object>(config.states, outlineOf),
  };
}
