import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tsImport } from 'tsx/esm/api';
import { createController } from '../dist/index.js';
import { folderBlobs } from '../dist/stores/postgres/index.js';
import { queuedStore } from '../dist/worker.js';
import { noOpBackend, request } from './backend.js';
import { startChild } from './child.js';
import { delayingProxy } from './delaying-proxy.js';
import { figure, interleaved } from './measure.js';

const { sql, startPostgres } = await tsImport('../test/servers/postgres/server.ts', import.meta.url);

const [settleMs, forMs] = [1000, 5000];
/** A worker with four runs at a time would take minutes to warm its compiler up, so each first makes this many in a crowd. */
const warmUpRuns = 1000;

async function compare(url, producer, fleet) {
  const count = async (which) =>
    Number((await sql(url, `SELECT count(*) FROM closeout.heads WHERE ${which}`))[0].count);
  const fill = async (queued) =>
    Promise.all(Array.from({ length: queued - (await count('open')) }, () => producer.enqueue(request)));
  const tell = (workers, order) => Promise.all(workers.map((worker) => worker.ask(order)));

  /** Closed runs in a second, from a queue that was filled beforehand. If that runs dry, a longer one is tried. */
  async function rate(workers, queued = 2500) {
    await fill(queued);
    await tell(workers, { concurrency: 4 });
    await sleep(settleMs);
    const [before, startedAt] = [await count('NOT open'), performance.now()];
    await sleep(forMs);
    const perSecond = ((await count('NOT open')) - before) / ((performance.now() - startedAt) / 1000);
    await tell(workers, 'stop');
    return (await count('open')) > 0 ? perSecond : rate(workers, 2 * queued);
  }

  await tell(fleet, { concurrency: 16 });
  while ((await count('NOT open')) < warmUpRuns * fleet.length) await Promise.all([fill(2000), sleep(500)]);
  await tell(fleet, 'stop');
  return interleaved(
    5,
    () => rate(fleet),
    () => rate(fleet.slice(0, 1)),
  );
}

export default async function workers(folder) {
  const server = await startPostgres();
  const proxy = await delayingProxy(server.url, 5);
  const store = queuedStore(server.url, { blobs: folderBlobs(join(folder, 'blobs')) });
  const producer = createController({ backend: noOpBackend(), store });
  const fleet = [];
  try {
    while (fleet.length < 8) fleet.push(await startChild('worker-process.js', [], proxy.url, folder));
    const rates = await compare(server.url, producer, fleet);
    for await (const record of producer.list({ failed: true }))
      throw new Error(`A run failed: ${JSON.stringify(record)}`);
    return [figure('8 workers against 1, 5 ms from PostgreSQL', { ...rates, unit: 'runs/s', atLeast: 5 })];
  } finally {
    await Promise.all([store.close(), ...fleet.map((worker) => worker.stop())]);
    proxy.close();
    await server.stop();
  }
}
