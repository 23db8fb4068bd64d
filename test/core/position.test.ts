import fc from 'fast-check';
import { expect, test } from 'vitest';
import { transition } from 'xstate';
import { createChart } from '../../machines/chart.js';
import { orderInventory } from '../../machines/inventory.js';
import { Position } from '../../machines/position.js';

const resources = [
  { resource: 'key', kind: 'owned', dependsOn: [] },
  { resource: 'staging', kind: 'shared', dependsOn: [] },
  { resource: 'host', kind: 'owned', dependsOn: ['key'] },
  { resource: 'runner', kind: 'owned', dependsOn: ['host'], deleteAfter: ['key'] },
] as const;

test("a remembered answer is XState's own, whatever the states of the regions that the event does not concern", () => {
  const chart = createChart(resources);
  const states = Object.entries(chart.states).map(([name, { states }]) => [
    name,
    fc.constantFrom(...Object.keys(states)),
  ]);
  const property = fc.property(fc.record(Object.fromEntries(states)), (value) => {
    const position = Position.initial(resources).moved(value);
    const snapshot = chart.resolveState({ value: { ...value }, context: {} });
    for (const type of chart.events) {
      const expected = snapshot.can({ type }) ? transition(chart, snapshot, { type })[0].value : undefined;
      expect(position.follow(type)?.to.value, type).toEqual(expected);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test('a run of more than 100 resources is refused', () => {
  const many = (count) =>
    Array.from({ length: count }, (_, at) => ({ ...resources[0], resource: at ? `r${at}` : 'host' }));
  expect(orderInventory(many(100))).toHaveLength(100);
  expect(() => orderInventory(many(101))).toThrow('can have 100 resources, not 101');
});
