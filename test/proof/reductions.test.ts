import { expect, test } from 'vitest';
import { isAtRest } from '../../dist/machines/queries.js';
import { invariants } from '../../dist/verify/invariants.js';
import { search } from '../../dist/verify/system/search.js';
import { chain, modelOf } from '../../dist/verify/system/searches.js';
import { focusedOn, together, unreduced } from '../../dist/verify/system/spaces.js';

/** What a search sees through `view`, at each of its states. */
async function viewsIn(model, space, view) {
  const views = new Set();
  const key = (node) => {
    for (const one of view(node.system)) views.add(one);
    return space.key(node);
  };
  const result = await search(model, { ...space, key }, { invariants, maxStates: 60_000 });
  expect(result).toMatchObject({ exhaustive: true, violations: [] });
  return { views, states: result.states };
}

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

test('searching one region at a time reaches every state that a region has in the plain product', async () => {
  // One try and a few kinds of fault keep the product small enough. There is still no limit on their number.
  const model = modelOf({ key: { tries: 1, idempotentCreate: true }, host: { tries: 1, dependsOn: ['key'] } });
  const kinds = [undefined, 'unavailable', 'response-lost', 'crash-before', 'crash-after'];
  const isKept = ({ region, kind, note }) =>
    region === 'task' || region === 'artifacts' ? kind === 'step' : kinds.includes(note.fault?.fault);
  const small = (space) => ({ ...space, moves: (node) => space.moves(node).filter(([move]) => isKept(move)) });
  const whole = await viewsIn(model, small(unreduced()), (system) =>
    ['key', 'host'].map((name) => resourceView(system, name)),
  );
  const key = await viewsIn(model, small(focusedOn('key')), (system) => [resourceView(system, 'key')]);
  const host = await viewsIn(model, small(focusedOn('host', 'task', 'artifacts')), (system) => [
    resourceView(system, 'host'),
  ]);

  expect([...whole.views].filter((view) => !key.views.has(view) && !host.views.has(view))).toEqual([]);
  expect([...key.views, ...host.views].filter((view) => !whole.views.has(view))).toEqual([]);
  expect(whole.states).toBeGreaterThan(20 * (key.states + host.states));
});

test('tearing down in turn, once no fault is left, comes to rest in the same states as every order does', async () => {
  const model = chain(false);
  const atRest = (system) =>
    isAtRest(system.state) ? [['key', 'host', 'runner'].map((name) => resourceView(system, name)).join()] : [];
  const everyOrder = await viewsIn(model, together(1, false), atRest);
  const inTurn = await viewsIn(model, together(1, true), atRest);

  expect(inTurn.views).toEqual(everyOrder.views);
  expect(inTurn.views.size).toBeGreaterThan(20);
  expect(inTurn.states).toBeLessThan(everyOrder.states / 2);
});
