// One worker of the `workers` group. It keeps its process and its connections between rounds.
import { folderBlobs } from '../dist/stores/postgres/index.js';
import { queuedStore, startWorker } from '../dist/worker.js';
import { noOpBackend } from './backend.js';

function onError(error) {
  console.error(error);
  process.exit(1);
}

const options = {
  store: queuedStore(process.env.BENCH_URL, { blobs: folderBlobs('blobs') }),
  backend: noOpBackend(),
  logger: { info() {}, warn() {}, error() {} },
  onError,
};
let worker;
process.on('message', async (order) => {
  if (order === 'stop') await worker.stop({ graceMs: 60_000 });
  else worker = await startWorker({ ...options, ...order });
  process.send('done');
});
process.on('disconnect', () => process.exit());
process.send('ready');
