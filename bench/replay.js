import assert from 'node:assert/strict';
import { createActor } from 'xstate';
import { createChart, initialState, recordOf, step } from '../dist/core.js';
import { createController } from '../dist/index.js';
import { chartEventType } from '../dist/machines/position.js';
import { memoryStore } from '../dist/stores/memory/index.js';
import { lifecycle, noOpBackend } from './backend.js';
import { figure, interleaved, perSecond } from './measure.js';

export default async function replay() {
  const controller = createController({ backend: noOpBackend(), store: memoryStore() });
  const events = await controller.events((await lifecycle(controller)).runId);
  const plan = events[0].data;
  const chart = createChart(plan.inventory);
  const chartEvents = events.map((event) => ({ type: chartEventType(event) }));

  function ours() {
    let state = initialState(plan);
    for (const event of events) state = step(state, event, Date.parse(event.at)).state;
    recordOf(events);
    return state.position.value;
  }
  function actor() {
    const running = createActor(chart).start();
    for (const event of chartEvents) running.send(event);
    return running.getSnapshot().value;
  }

  assert.deepEqual(ours(), actor());
  const rate = (work) => async () => events.length * (await perSecond(work, { concurrency: 1, forMs: 300 }));
  const rates = await interleaved(5, rate(ours), rate(actor));
  return [figure('Replay against an XState actor', { ...rates, unit: 'events/s', atLeast: 5 })];
}
