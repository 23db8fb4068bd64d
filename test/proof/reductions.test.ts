import { expect, test } from 'vitest';
import { isAtRest } from '../../dist/machines/queries.js';
import { invariants } from '../../dist/verify/invariants.js';
import { search } from '../../dist/verify/system/search.js';
import { chain, modelOf } from '../../dist/verify/system/searches.js';
import { beginningEarly, focusedOn, together, unreduced, withMoves } from '../../dist/verify/system/spaces.js';
import { isThorough } from '../thorough.js';

/** What a search sees through `view`, at each of its states. */
async function viewsIn(model, space, view) {
  const views = new Set();
  const moves = (node) => {
    for (const one of view(node.system)) views.add(one);
    return space.moves(node);
  };
  const result = await search(model, withMoves(space, moves), { invariants, maxStates: 1_000_000 });
  expect(result).toMatchObject({ exhaustive: true, violations: [] });
  return { views, states: result.states };
}

const lacking = (views, ...others) => [...views].filter((view) => others.every((other) => !other.has(view)));

/** All that a resource's region, context, record and provider hold, as text that two searches can compare. */
function resourceView({ state: { position, context }, projection, world }, name) {
  const { secret, disowned, ...entry } = context.resources[name];
  const created = world[name].created.map(({ executes, shutOut, process, prepared, ...target }) => target);
  const late = world[name].late.map(({ call }) => call.call).filter((call) => call !== 'execute' && call !== 'stop');
  return JSON.stringify([
    name,
    position.of(name),
    projection.parts[name],
    position.is(name, 'settled') || entry,
    created,
    late,
  ]);
}

// One try and a few kinds of fault keep a product small enough. There is no limit on their number, or on cancellation.
const two = { key: { tries: 1, idempotentCreate: true }, host: { tries: 1, dependsOn: ['key'] } };
const three = { ...two, runner: { tries: 1, dependsOn: ['host'] } };
const products = [
  { resources: three, kinds: ['response-lost'] },
  ...(isThorough
    ? [
        { resources: three, kinds: ['unavailable'] },
        { resources: three, kinds: ['response-lost', 'crash-after'] },
        { resources: two, kinds: ['unavailable', 'response-lost', 'crash-before', 'crash-after'] },
      ]
    : [{ resources: two, kinds: ['crash-after'] }]),
];
const long = { timeout: 1_200_000 };

test.for(products)(
  'searching one region at a time reaches the same states of each region as the plain product does, with $kinds',
  long,
  async ({ resources, kinds }) => {
    const model = modelOf(resources);
    const names = Object.keys(resources);
    const isKept = ({ region, kind, note }) =>
      region === 'task' || region === 'artifacts' ? kind === 'step' : !note.fault || kinds.includes(note.fault.fault);
    const small = (space) => withMoves(space, (node) => space.moves(node).filter(([move]) => isKept(move)));
    const whole = await viewsIn(model, small(unreduced()), (system) => names.map((name) => resourceView(system, name)));
    const parts = [];
    for (const name of names) {
      const space = name === 'host' ? focusedOn(name, 'task', 'artifacts') : focusedOn(name);
      parts.push(await viewsIn(model, small(space), (system) => [resourceView(system, name)]));
    }

    expect(lacking(whole.views, ...parts.map(({ views }) => views))).toEqual([]);
    expect(parts.flatMap(({ views }) => lacking(views, whole.views))).toEqual([]);
    expect(whole.states).toBeGreaterThan(10 * parts.reduce((sum, { states }) => sum + states, 0));
  },
);

const faults = isThorough ? 2 : 1;
const chained = ['key', 'host', 'runner'];

test(
  'tearing down in turn, once two faults have struck, reaches the same states of each region and of rest',
  long,
  async () => {
    // It takes two faults for two regions to rest, and only then does the order of an operator's decisions matter.
    const model = isThorough ? chain(false) : modelOf({ key: {}, host: { dependsOn: ['key'] } });
    const eachAndAtRest = (system) => {
      const each = Object.keys(model.providers).map((name) => resourceView(system, name));
      return isAtRest(system.state) ? [...each, each.join()] : each;
    };
    const everyOrder = await viewsIn(model, together(2, false), eachAndAtRest);
    const inTurn = await viewsIn(model, together(2, true), eachAndAtRest);

    expect(lacking(everyOrder.views, inTurn.views).slice(0, 3)).toEqual([]);
    expect(inTurn.views.size).toBeGreaterThan(100);
    expect(inTurn.states).toBeLessThan(everyOrder.states);
  },
);

test(
  'faults that begin once every resource exists do the same whether or not a create is idempotent',
  long,
  async () => {
    const all = (system) => [chained.map((name) => resourceView(system, name)).join()];
    const idempotent = await viewsIn(chain(true), together(faults, true), all);
    const early = await viewsIn(chain(true), beginningEarly(together(faults, true)), all);
    const other = await viewsIn(chain(false), together(faults, true), all);

    expect(lacking(idempotent.views, early.views, other.views)).toEqual([]);
    expect(lacking(idempotent.views, other.views)).not.toEqual([]);
    expect(early.states).toBeLessThan(idempotent.states / 2);
  },
);
