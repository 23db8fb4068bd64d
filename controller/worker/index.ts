import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { QueuedStore } from '../../stores/queue.js';
import { type Controller, createController } from '../controller.js';
import type { SweepReport } from '../operations/sweep.js';
import type { ControllerOptions, WithAnyBackends } from '../runtime/options.js';
import { checkWhole, controllerOptionNames } from '../runtime/options.js';
import { systemClock } from '../runtime/system-clock.js';
import { Consumer } from './consumer.js';
import { Outages } from './outages.js';
import { PollLoop } from './poll-loop.js';
import { Runs } from './runs.js';
import { type Sweeps, startSingletonJob, sweepJob, sweepQueueName } from './singleton-job.js';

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
}

/** A worker that is taking jobs. */
export interface Worker<Name extends string = string> {
  readonly controller: Controller<Name>;
  /**
   * Takes no more jobs, gives the runs under way `graceMs` to finish (default 0), and hands the rest to other workers.
   * Their tasks keep running. It does not close the store.
   */
  stop(options?: { graceMs?: number }): Promise<void>;
}

/** Shorter than a claim, so that a dead worker's lease has ended by the time that its job is offered again. */
const defaultLeaseMs = 8000;
const pollMs = 250;
const superviseMs = 500;
const adoptMs = 5000;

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
  const { concurrency = 64, sweepEveryMs = 300_000, onSweep, ...shared } = options;
  const { store, leaseMs = defaultLeaseMs, clock = systemClock } = shared;
  refuseUnknown<WorkerOptions<Name> & ControllerOptions<Name>>('startWorker', options, [
    ...controllerOptionNames,
    'concurrency',
    'sweepEveryMs',
    'onSweep',
  ]);
  if (typeof store?.queue !== 'function') throw badRequest('A worker needs a store from queuedStore().');
  checkWhole('concurrency', concurrency, 1);
  checkWhole('sweepEveryMs', sweepEveryMs, 1000);
  const outages = new Outages(options.onError);
  const { onError } = outages;
  const controller = createController({ ...shared, leaseMs, onError, yieldExpiredLeases: true });
  const backends = [...(options.backends ?? []), options.backend];
  const names = backends.map(({ name }) => name);
  const runs = new Runs({ store, controller: controller as Controller, backends: names, clock, leaseMs, onError });

  const sweeping = sweepJob({
    everyMs: sweepEveryMs,
    recovered: (scope) => runs.recovered(scope),
    async sweep() {
      const report = await controller.sweep();
      Promise.resolve(report).then(onSweep).catch(onError);
      return report;
    },
  });
  const adopting = (): Promise<{ afterMs: number; data: object }> =>
    runs.adopt().then(() => ({ afterMs: adoptMs, data: {} }));
  const sweepQueue = sweepQueueName(options.owner, backends, sweepEveryMs);
  await runs.adopt();
  const adopter = await startSingletonJob(store.queue('adopt'), {}, adopting, onError);
  const sweeper = await startSingletonJob<Sweeps>(store.queue(sweepQueue), { failing: [] }, sweeping, onError).catch(
    (error) => adopter.stop().then(() => Promise.reject(error)),
  );
  const driver = new Consumer(runs.queue, {
    concurrency,
    pollMs,
    ignored: runs.unknownBackends,
    handle: (claim) => runs.turn(claim),
    onError,
  });
  const waking = new PollLoop(pollMs, () => runs.wakeRecovered(), onError);
  // After an outage every claim looks lapsed. Live workers get the time to show that theirs are not.
  const supervising = new PollLoop(superviseMs, async () => outages.isRecent() || store.supervise(), onError);

  async function stop(graceMs: number): Promise<void> {
    await driver.stopClaiming();
    await Promise.all([adopter.stop(), sweeper.stop(), supervising.stop(), controller.close({ graceMs })]);
    await driver.idle();
    await Promise.all([driver.stop(), waking.stop()]);
    await runs.wakeRecovered().catch(onError);
    outages.mute();
  }
  let stopped: Promise<void> | undefined;
  return { controller, stop: ({ graceMs = 0 } = {}) => (stopped ??= stop(graceMs)) };
}
