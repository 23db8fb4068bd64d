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
