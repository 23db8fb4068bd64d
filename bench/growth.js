import { join } from 'node:path';
import { createController, ProviderError } from '../dist/index.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { lifecycle, noOpBackend, request } from './backend.js';
import { figure, interleaved } from './measure.js';

let rounds = 0;

/** Gives `measure` a controller on a new store, and closes both. */
async function withController(folder, backend, measure) {
  const store = sqliteStore(join(folder, `${rounds++}.db`));
  const controller = createController({ backend, store });
  await store.owner();
  try {
    return await measure(controller);
  } finally {
    await controller.close();
    await store.close();
  }
}

async function timed(work) {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

function cleanups(folder, count) {
  const backend = noOpBackend();
  backend.providers.runner.delete = () => Promise.reject(new ProviderError('refused', 'denied'));
  return withController(folder, backend, async (controller) => {
    await controller.run(request);
    return timed(async () => {
      for (let done = 0; done < count; done++) {
        if ((await controller.cleanup()).ok) throw new Error('The run is not stuck.');
      }
    });
  });
}

/** The resources' names are new each time, so that nothing of the chart has been computed before. */
function firstRun(folder, count) {
  const others = Array.from({ length: count - 1 }, (_, index) => [`r${rounds}x${index}`, noOpBackend().providers.key]);
  const providers = { host: noOpBackend().providers.host, ...Object.fromEntries(others) };
  return withController(folder, { name: 'bench', providers }, (controller) => timed(() => lifecycle(controller)));
}

export default async function growth(folder) {
  const against = (measure, many, few) =>
    interleaved(
      5,
      () => measure(folder, many),
      () => measure(folder, few),
    );
  const [stuck, wide] = [await against(cleanups, 300, 30), await against(firstRun, 30, 3)];
  return [
    figure('300 `cleanup`s of one stuck run against 30', { ...stuck, unit: 'ms', atMost: 12 }),
    figure('The first run with 30 resources against 3', { ...wide, unit: 'ms', atMost: 10 }),
  ];
}
