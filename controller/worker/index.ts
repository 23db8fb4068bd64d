import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { QueuedStore } from '../../stores/queue.js';
import { type Controller, createController } from '../controller.js';
import type { SweepReport } from '../operations/sweep.js';
import type { ControllerOptions, WithAnyBackends } from '../runtime/options.js';
import { checkWhole, controllerOptionNames } from '../runtime/options.js';
import { systemClock } from '../runtime/system-clock.js';
import { Consumer } from './consumer.js';
import { Probes, serveHealth, type WorkerHealth } from './health.js';
import { defaultLogger, runLogger, safeLogger, type WorkerLogger } from './log.js';
import { Outages } from './outages.js';
import { PollLoop } from './poll-loop.js';
import { Runs } from './runs.js';
import { type Sweeps, startSingletonJob, sweepJob, sweepQueueName } from './singleton-job.js';
import { watchedBlobs } from './watched-blobs.js';

/** How to start a worker. Its `leaseMs` is 8 s by default. */
export interface WorkerOptions<Name extends string = string>
  extends Omit<ControllerOptions<Name>, 'store' | 'yieldExpiredLeases'> {
  /** From `queuedStore`. */
  readonly store: QueuedStore;
  /** The most runs of each backend that this worker drives at once. Default 64. */
  readonly concurrency?: number;
  /** The pause between sweeps, which workers with the same providers share. Default 5 minutes. */
  readonly sweepEveryMs?: number;
  /** Gets the report of each sweep that this worker makes. */
  readonly onSweep?: (report: SweepReport) => unknown;
  /** Gets a line for each run begun, ended or stuck, and for each outage. By default pino writes them to standard error. */
  readonly logger?: WorkerLogger;
  /** Serves `health()` over HTTP, on 127.0.0.1 unless `host` says otherwise. Port 0 is any that is free. */
  readonly health?: { readonly port: number; readonly host?: string };
}

/** A worker that is taking jobs. */
export interface Worker<Name extends string = string> {
  readonly controller: Controller<Name>;
  /** Asks the database, the place for bytes and each backend's instances. It never rejects. */
  health(): Promise<WorkerHealth>;
  /** Where the health is served, if it is. */
  readonly healthUrl: string | null;
  /**
   * Takes no more jobs, gives the runs under way `graceMs` to finish (default 0), and hands the rest to other workers.
   * Their tasks keep running. It does not close the store.
   */
  stop(options?: { graceMs?: number }): Promise<void>;
}

/** Shorter than a claim, so that a dead worker's lease has ended by the time that its job is offered again. */
const defaultLeaseMs = 8000;
const pollMs = 250;
const superviseMs = 1000;
const adoptMs = 5000;
const probeMs = 2000;

/** Drives the store's enqueued, abandoned and resting runs, and sweeps. It rejects if the database is out of reach. */
export function startWorker<Name extends string>(
  options: WithAnyBackends<WorkerOptions<Name>, Name>,
): Promise<Worker<Name>>;
/** The same, where every backend has a host. */
export function startWorker<Name extends string>(options: WorkerOptions<Name>): Promise<Worker<Name>>;
export async function startWorker<Name extends string>(
  given: WithAnyBackends<WorkerOptions<Name>, Name>,
): Promise<Worker<Name>> {
  const options = given as WorkerOptions<Name>;
  const { concurrency = 64, sweepEveryMs = 300_000, onSweep, logger, health: healthAddress, ...shared } = options;
  const { leaseMs = defaultLeaseMs, clock = systemClock } = shared;
  refuseUnknown<WorkerOptions<Name> & ControllerOptions<Name>>('startWorker', options, [
    ...controllerOptionNames,
    'concurrency',
    'sweepEveryMs',
    'onSweep',
    'logger',
    'health',
  ]);
  if (typeof options.store?.queue !== 'function') throw badRequest('A worker needs a store from queuedStore().');
  if (options.backend === undefined) throw badRequest('A worker needs a backend, such as localBackend().');
  checkWhole('concurrency', concurrency, 1);
  checkWhole('sweepEveryMs', sweepEveryMs, 1000);
  const log = safeLogger(logger ?? (await defaultLogger()));
  const outages = new Outages(log, options.onError);
  const { onError } = outages;
  const store = { ...options.store, blobs: watchedBlobs(options.store.blobs, onError) };
  const observers = [runLogger(log), ...(options.observers ?? [])];
  const controller = createController({ ...shared, store, leaseMs, onError, observers, yieldExpiredLeases: true });
  const backends = [...(options.backends ?? []), options.backend];
  const probes = new Probes(options.store, backends, outages);
  const runs = new Runs({
    store,
    controller: controller as Controller,
    backends: backends.map(({ name }) => name),
    clock,
    leaseMs,
    log,
    outages,
    probe: () => probes.now(),
  });

  let stopped: Promise<void> | undefined;
  async function health(): Promise<WorkerHealth> {
    if (!stopped) await probes.now();
    const open = outages.list();
    return { status: stopped ? 'stopping' : open.length > 0 ? 'outage' : 'ok', outages: open };
  }

  const sweeping = sweepJob({
    everyMs: sweepEveryMs,
    log,
    recovered: (scope) => runs.recovered(scope),
    async sweep() {
      const report = await controller.sweep();
      for (const { status, resource, id } of report.orphans)
        if (status !== 'kept-unexpired')
          log.warn({ event: 'orphan', status, resource, id }, `sweep: ${status} ${resource} ${id}`);
      Promise.resolve(report).then(onSweep).catch(onError);
      return report;
    },
  });
  const adopting = (): Promise<{ afterMs: number; data: object }> =>
    runs.adopt().then(() => ({ afterMs: adoptMs, data: {} }));
  const sweepQueue = sweepQueueName(options.owner, backends, sweepEveryMs);
  await runs.adopt();
  const server = healthAddress === undefined ? undefined : await serveHealth(healthAddress, health);
  const adopter = await startSingletonJob(store.queue('adopt'), {}, adopting, onError).catch(async (error) => {
    await server?.close();
    throw error;
  });
  const sweeper = await startSingletonJob<Sweeps>(store.queue(sweepQueue), { failing: [] }, sweeping, onError).catch(
    (error) => Promise.all([adopter.stop(), server?.close()]).then(() => Promise.reject(error)),
  );
  const driver = new Consumer(runs.queue, {
    concurrency,
    pollMs,
    ignored: () => runs.ignored.list(),
    handle: (claim) => runs.turn(claim),
    onError,
  });
  const waking = new PollLoop(pollMs, () => runs.wakeRecovered(), onError);
  const probing = new PollLoop(probeMs, () => probes.ifDue(), onError);
  // After an outage every claim looks lapsed. Live workers get the time to show that theirs are not.
  const supervising = new PollLoop(superviseMs, async () => outages.isRecent('database') || store.supervise(), onError);

  async function stop(graceMs: number): Promise<void> {
    await driver.stopClaiming();
    await Promise.all([
      adopter.stop(),
      sweeper.stop(),
      supervising.stop(),
      probing.stop(),
      controller.close({ graceMs }),
    ]);
    await driver.idle();
    await Promise.all([driver.stop(), waking.stop()]);
    await runs.wakeRecovered().catch(onError);
    await server?.close();
    outages.mute();
  }
  const healthUrl = server?.url ?? null;
  return { controller, health, healthUrl, stop: ({ graceMs = 0 } = {}) => (stopped ??= stop(graceMs)) };
}
