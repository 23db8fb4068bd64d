export type { WorkerHealth } from './controller/worker/health.js';
export { startWorker, type Worker, type WorkerOptions } from './controller/worker/index.js';
export type { WorkerLogger } from './controller/worker/log.js';
export type { Outage } from './controller/worker/outages.js';
export { queuedStore } from './stores/postgres/queued.js';
export type { QueuedStore } from './stores/queue.js';
