// One side of the PostgreSQL comparison. Each has a process, so that neither pays for the other's hooks or garbage.
import { lifecycle, noOpBackend } from './backend.js';
import { perSecond } from './measure.js';

const contenders = {
  async closeout(url, backend) {
    const { createController } = await import('../dist/index.js');
    const { folderBlobs, postgresStore } = await import('../dist/stores/postgres/index.js');
    const controller = createController({ backend, store: postgresStore(url, { blobs: folderBlobs('blobs') }) });
    return () => lifecycle(controller);
  },
  dbos: async (url, backend) => (await import('./dbos.js')).dbosLifecycle(url, backend),
};

const backend = noOpBackend();
const run = await contenders[process.argv[2]](process.env.BENCH_URL, backend);
await run();
process.on('message', async (load) => process.send(await perSecond(run, load)));
process.on('disconnect', () => process.exit());
process.send(backend.counts.calls);
