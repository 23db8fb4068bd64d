import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createController } from '../dist/index.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { lifecycle, noOpBackend } from './backend.js';
import { figure } from './measure.js';

const inFlight = 10_000;
const finished = 100_000;
/** With the defaults, so that each run also follows its task's output. */
const request = { argv: ['true'], input: null };

/** The JavaScript heap and its buffers, after a collection. */
async function usedBytes() {
  await sleep(500);
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

export default async function memory(folder) {
  let endTasks;
  const backend = noOpBackend({ taskEnd: new Promise((resolve) => (endTasks = resolve)) });
  const store = sqliteStore(join(folder, 'store.db'));
  const controller = createController({ backend, store });

  const idle = await usedBytes();
  let runs = Promise.all(Array.from({ length: inFlight }, async () => void (await lifecycle(controller, request))));
  while (backend.counts.started < inFlight) await Promise.race([sleep(100), runs]);
  const kbEach = ((await usedBytes()) - idle) / inFlight / 1000;
  endTasks();
  await runs;

  runs = undefined;
  const early = await usedBytes();
  let left = finished - inFlight;
  const loop = async () => {
    while (left-- > 0) await lifecycle(controller, request);
  };
  await Promise.all(Array.from({ length: 256 }, loop));
  const late = await usedBytes();
  await controller.close();
  await store.close();
  return [
    figure('Memory for each of 10,000 runs in flight', { ours: kbEach, unit: 'kB', atMost: 50 }),
    figure('Memory after 100,000 finished runs against 10,000', {
      ours: late / 1e6,
      baseline: early / 1e6,
      unit: 'MB',
      atMost: 1.1,
    }),
  ];
}
