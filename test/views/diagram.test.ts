import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as xstate from 'xstate';
import { conditionsOf, createChart, defaultResources, regionsOf } from '../../machines/chart.js';
import { diagramPage } from '../../scripts/write-diagram.js';
import { machineSource, mermaidDiagram } from '../../views/index.js';

const custom = [
  { resource: 'host', kind: 'owned', dependsOn: [] },
  { resource: 'staging', kind: 'shared', dependsOn: ['host'] },
];
const sets = [
  ['the default resources', defaultResources],
  ['a shared resource', custom],
];

/** Runs the printed module, with only the names that it imports. */
function evaluate(source) {
  const body = source
    .replace(/^import (\{.*\}) from "xstate";/, 'const $1 = xstate;')
    .replace('export const machine =', 'return');
  return new Function('xstate', body)(xstate);
}

/** Where an event leads, or null if it is refused. */
function follow(machine, value, type) {
  const snapshot = machine.resolveState({ value, context: {} });
  return snapshot.can({ type }) ? xstate.transition(machine, snapshot, { type })[0].value : null;
}

test.each(sets)('with %s, the printed machine takes and refuses what the chart does', (_, resources) => {
  const [printed, chart] = [evaluate(machineSource({ resources })), createChart(resources)];
  const regions = regionsOf(resources);
  const conditions = conditionsOf(resources);
  const initial = xstate.initialTransition(chart)[0].value;
  expect(xstate.initialTransition(printed)[0].value).toEqual(initial);

  const guarded = new Set();
  for (const [region, { states }] of Object.entries(regions)) {
    for (const [state, { on = {} }] of Object.entries(states)) {
      for (const [type, { guard }] of Object.entries(on)) {
        // A position that meets the guard, and then every state in turn of each region that the guard reads.
        const met = Object.entries(conditions[guard] ?? {}).map(([other, [first]]) => [other, first]);
        const base = { ...initial, ...Object.fromEntries(met), [region]: state };
        const varied = met.flatMap(([other]) =>
          Object.keys(regions[other].states).map((to) => ({ ...base, [other]: to })),
        );
        for (const value of [base, ...varied]) {
          const expected = follow(chart, value, type);
          expect(follow(printed, value, type), `${type} in ${JSON.stringify(value)}`).toEqual(expected);
          if (guard) guarded.add(expected === null ? 'refused' : 'taken');
        }
      }
    }
  }
  expect(guarded).toEqual(new Set(['taken', 'refused']));
  expect(printed.events).toEqual(chart.events);
});

test('the printed machine keeps the descriptions, the tags and the names of the guards', () => {
  const { states, implementations } = evaluate(machineSource());
  expect(states.host.states.needsReconciliation).toMatchObject({
    description: regionsOf(defaultResources).host.states.needsReconciliation.description,
    tags: ['resting'],
  });
  expect(Object.keys(implementations.guards)).toEqual(Object.keys(conditionsOf(defaultResources)));
});

test.each(sets)('with %s, the Mermaid diagram has every move of the chart once, and no other', (_, resources) => {
  const text = mermaidDiagram({ resources });
  const boxes = new Map(
    [...text.matchAll(/"from any of:<br>(.*)" as (\w+)/g)].map(([, list, id]) => [id, list.split('<br>')]),
  );
  const drawn = [...text.matchAll(/(([a-z]+)_(\w+)) --> [a-z]+_(\w+): (.*)/g)].flatMap(
    ([, id, region, state, to, labels]) =>
      (boxes.get(id) ?? [state]).flatMap((from) =>
        labels
          .split('<br>')
          .map((label) => `${region} ${from} ${to} ${label.includes('.') ? label : `${region}.${label}`}`),
      ),
  );
  const moves = Object.entries(createChart(resources).states).flatMap(([region, { states }]) =>
    Object.values(states).flatMap((from) =>
      [...from.transitions.values()]
        .flat()
        .filter(({ target }) => target[0] !== from)
        .map(
          ({ target, eventType, guard }) =>
            `${region} ${from.key} ${target[0].key} ${eventType}${guard ? ` [${guard}]` : ''}`,
        ),
    ),
  );
  expect(drawn.sort()).toEqual(moves.sort());
});

test('one region can be drawn alone', () => {
  const owners = [...mermaidDiagram({ region: 'key' }).matchAll(/ as ([a-z]+)_/g)].map(([, region]) => region);
  expect(new Set(owners)).toEqual(new Set(['key']));
});

test('a region that does not exist is refused, with the names of those that do', () => {
  expect(() => mermaidDiagram({ region: 'vm' })).toThrow('Choose one of task, artifacts, key, host, runner, usage.');
});

test.each([mermaidDiagram, machineSource])('a resource name that would be read as code is refused', (print) => {
  const resources = [...custom, { resource: 'a"}); b', kind: 'owned', dependsOn: [] }];
  expect(() => print({ resources })).toThrow('A resource cannot be called');
});

test('docs/diagram.md is not stale', () => {
  const written = readFileSync(new URL('../../docs/diagram.md', import.meta.url), 'utf8');
  expect(written, 'Run: npx tsx scripts/write-diagram.js').toBe(diagramPage());
});
