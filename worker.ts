export { startWorker, type Worker, type WorkerOptions } from './controller/worker/index.js';
export { queuedStore } from './stores/postgres/queued.js';
export type { QueuedStore } from './stores/queue.js';
