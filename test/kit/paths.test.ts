import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { createActor } from 'xstate';
import { createChart, initialState, step } from '../../dist/core.js';
import { createController } from '../../dist/index.js';
import { simulate } from '../../dist/verify/index.js';
import { coveringPaths } from '../../dist/verify/testing/index.js';

let coverage = null;
beforeAll(async () => {
  coverage = await coveringPaths();
}, 300_000);

test('replayed on a real actor, the paths reach the states that they promise and take every transition of the chart', () => {
  const chart = createChart();
  const left = new Set(
    Object.values(chart.root.states).flatMap((region) =>
      Object.values(region.states).flatMap((state) => [...state.transitions.values()].flat()),
    ),
  );
  for (const { title, steps } of coverage.paths) {
    const inspect = (event) => event._transitions?.map((transition) => left.delete(transition));
    const actor = createActor(chart, { inspect }).start();
    for (const { chartEvent, value } of steps) {
      actor.send({ type: chartEvent });
      expect(actor.getSnapshot().value, title).toEqual(value);
    }
  }
  expect([...left].map(({ source, eventType }) => `${source.id} on ${eventType}`)).toEqual([]);
  expect(coverage.uncovered).toEqual([]);
});

test('the pure core accepts every event of every path', () => {
  for (const { title, steps } of coverage.paths) {
    let state = initialState(steps[0].event.data);
    for (const { event, value } of steps) {
      state = step(state, event, 0)?.state;
      expect(state?.position.value, title).toEqual(value);
    }
  }
});

/** Read from the log alone: an event is taken by its own region, and by any other that it moves. */
function transitionsIn(events) {
  const value = { ...initialState(events[0].data).position.value };
  return events.flatMap(({ type, data, transitions }) => {
    const event = type.startsWith('resource.') ? type.replace('resource', data.name) : type;
    const own = type.startsWith('run.') ? 'usage' : event.split('.')[0];
    const names = [own, ...transitions.map(({ region }) => region)].map((one) => `${one}.${value[one]} on ${event}`);
    for (const { region, to } of transitions) value[region] = to;
    return names;
  });
}

test('played again, at least 95% of the scenarios take their titles, and between them 95% of all transitions', async () => {
  const { paths, covered, stepsOnly } = coverage;
  const played = new Set();
  for (const { title, scenario, scenarioCovers } of paths) {
    const { events, mismatches, violations } = await simulate(JSON.parse(JSON.stringify(scenario)));
    expect([...mismatches, ...violations], title).toEqual([]);
    const transitions = transitionsIn(events);
    expect(transitions.includes(title), title).toBe(scenarioCovers);
    for (const name of transitions) played.add(name);
  }
  expect(paths.filter(({ scenarioCovers }) => scenarioCovers).length / paths.length).toBeGreaterThanOrEqual(0.95);
  expect(stepsOnly.map(({ transition }) => transition)).toEqual(covered.filter((name) => !played.has(name)));
  expect(stepsOnly.length / covered.length).toBeLessThanOrEqual(0.05);
});

test('the manual lists each transition that no scenario takes, with its reason', () => {
  const rows = readFileSync(new URL('../../docs/testing.md', import.meta.url), 'utf8').split('\n');
  const isListed = ({ transition, reason }) =>
    rows.some((row) => row.includes(`\`${transition}\``) && row.toLowerCase().includes(reason.toLowerCase()));
  expect(coverage.stepsOnly.filter((one) => !isListed(one))).toEqual([]);
});

test("the paths' scenarios catch a service that reports a run that rests as complete", async () => {
  const optimist = (options) => {
    const controller = createController(options);
    return { ...controller, record: async (id) => ({ ...(await controller.record(id)), phase: 'complete' }) };
  };
  const { scenario } = coverage.paths.find((path) => path.scenario.expect.record.phase === 'needs-reconciliation');
  expect((await simulate(scenario)).ok).toBe(true);
  expect((await simulate(scenario, { createController: optimist })).mismatches).toEqual([
    'record.phase: expected "needs-reconciliation", got "complete"',
  ]);
});
