import { CloseoutError } from '../../events/errors.js';
import { activityOf } from '../../machines/activity.js';
import { type Claim, type Job, type Queue, type QueuedStore, runsQueue } from '../../stores/queue.js';
import type { Clock } from '../../util/clock.js';
import { messageOf } from '../../util/message-of.js';
import type { Controller } from '../controller.js';
import { LeftQueued } from '../driving/place.js';
import { OutOfReach } from '../driving/reach.js';
import { allHeads, findRun, readRecord } from '../log/history.js';
import { backendOf, IgnoredGroups, placeGroup, unbegunGroup } from './groups.js';
import { logStuck, type WorkerLogger } from './log.js';
import { type Outages, outageOf } from './outages.js';
import { earlyWake, nextWake, type Turns, type Wake, wakeAfterFailure } from './schedule.js';

export interface RunsOptions {
  readonly store: QueuedStore;
  readonly controller: Controller;
  readonly backends: readonly string[];
  readonly clock: Clock;
  readonly leaseMs: number;
  readonly log: WorkerLogger;
  readonly outages: Outages;
  /** Finds out which outage, if any, has kept a run from beginning. */
  probe(): Promise<void>;
}

/** A shorter wait is sat through, since a change of driver costs an event and a replay. */
const maxWaitMs = 5000;
const outageRetryMs = 1000;
const mostInOneAdd = 500;

/** Keeps one job for each open run, and drives the run for one turn, as far as it goes without a long wait, when its job is claimed. */
export class Runs {
  readonly queue: Queue<Turns>;
  readonly ignored = new IgnoredGroups();
  readonly #recovered = new Set<string>();
  readonly #options: RunsOptions;

  constructor(options: RunsOptions) {
    this.#options = options;
    this.queue = options.store.queue(runsQueue);
  }

  async turn(claim: Claim<Turns>): Promise<Job<Turns> | null> {
    const { key, group = '' } = claim;
    const backend = backendOf(group);
    if (!this.#options.backends.includes(backend)) return this.#lacksBackend(claim, group);
    const wake = await this.#drive(claim)
      .catch((error: unknown) => this.#passOn(claim, error))
      .catch((error: unknown) => this.#failed(claim, error));
    // A run that has begun has resources to pay for, so it goes before those that have not.
    return wake && { key, group: group === unbegunGroup(backend) ? backend : group, urgent: true, ...wake };
  }

  async #drive({ key, data }: Claim<Turns>): Promise<Wake | null> {
    const { controller, store, clock, leaseMs } = this.#options;
    const record = await controller.resume(key, { maxWaitMs });
    // The record of a run with another driver may be out of date by now, but closed is for good.
    const head = record.usage.reservation.status === 'released' ? null : await store.head(key);
    if (head?.summary?.open) return nextWake(head, record, data, clock.now(), leaseMs / 4);
    for (const scope of data.scopes ?? []) this.recovered(scope);
    return null;
  }

  /** Hands a run that is not for this worker to the others, at once. Any other error is thrown again. */
  async #passOn(claim: Claim<Turns>, error: unknown): Promise<Wake & Partial<Job<Turns>>> {
    if (error instanceof OutOfReach) return this.#outOfReach(claim, error);
    const { store, outages, probe } = this.#options;
    const backend = backendOf(claim.group ?? '');
    if (error instanceof LeftQueued) {
      await probe();
      if (!outages.isRecent(`backend ${backend}`)) outages.seldom(`begin ${backend}`, error);
    } else if (outageOf(error) === 'blobs' && (await findRun(store, claim.key)).seq === 1) outages.onError(error);
    else throw error;
    const group = unbegunGroup(backend);
    this.ignored.forNow(group);
    return { group, urgent: false, afterMs: 0, data: claim.data };
  }

  async #outOfReach({ key, data }: Claim<Turns>, error: OutOfReach): Promise<Wake & Partial<Job<Turns>>> {
    const { store, clock, log } = this.#options;
    const head = await findRun(store, key);
    const record = await readRecord(store, head);
    const group = placeGroup(record);
    this.ignored.forNow(group);
    // A resting run was reported by the worker that it came to rest on.
    const hasDriver = head.lease?.expired === false;
    const activity = activityOf({ queuedUntil: null, ...head.summary }, hasDriver, clock.now());
    if (activity !== 'stuck' || head.summary?.resting || data.stuckSeq === head.seq) return { group, afterMs: 0, data };
    logStuck(log, record, error.message);
    return { group, afterMs: 0, data: { ...data, stuckSeq: head.seq } };
  }

  #failed({ key, data }: Claim<Turns>, error: unknown): Wake | null {
    const { onError } = this.#options.outages;
    const code = error instanceof CloseoutError ? error.code : undefined;
    if (code === 'closed') return { afterMs: 0, data };
    if (code === 'conflict') return { afterMs: outageRetryMs, data };
    if (outageOf(error) !== undefined) {
      onError(error);
      return outageOf(error) === 'database' ? { afterMs: outageRetryMs, data } : wakeAfterFailure(data);
    }
    const message = `The worker cannot drive run ${key}: ${messageOf(error)}`;
    onError(code ? new CloseoutError(code, message) : new Error(message, { cause: error }));
    return code === 'not-found' ? null : wakeAfterFailure(data);
  }

  async #lacksBackend(claim: Claim<Turns>, group: string): Promise<Job<Turns> | null> {
    // A cancelled run keeps its job, and no worker for its backend may ever come.
    const head = await this.#options.store.head(claim.key).catch(() => null);
    if (head?.summary?.open === false) return null;
    const backend = backendOf(group);
    if (!this.ignored.has(backend)) {
      const message = `This worker has no backend called "${backend}", so run ${claim.key} and others like it wait for a worker that has.`;
      this.#options.outages.onError(new CloseoutError('bad-request', message));
    }
    this.ignored.forGood(backend);
    this.ignored.forGood(group);
    return claim;
  }

  /** Notes that a scope works again, for `wakeRecovered`. */
  recovered(scope: string): void {
    this.#recovered.add(scope);
  }

  /** Brings forward the runs that rest in the scopes that work again. */
  async wakeRecovered(): Promise<void> {
    for (const scope of [...this.#recovered]) {
      await this.queue.replaceWaiting({ scopes: [scope] }, (job) => ({ ...job, urgent: true, ...earlyWake(job.data) }));
      this.#recovered.delete(scope);
    }
  }

  /** Gives a job to each open run that has none and no live lease: one that was started directly, or copied in. */
  async adopt(): Promise<void> {
    const { store, clock } = this.#options;
    let jobs: Job<Turns>[] = [];
    for await (const { stream, lease, summary } of allHeads(store, 'open')) {
      if (lease?.expired === false) continue;
      const now = clock.now();
      // A session's job waits for its deadline, which is too late if whoever began to end it has gone.
      if (!summary?.resting && activityOf({ queuedUntil: null, ...summary }, false, now) === 'stuck')
        await this.queue.replaceWaiting({ parked: stream }, (job) => ({ ...job, urgent: true, data: {}, afterMs: 0 }));
      jobs.push({
        key: stream,
        group: summary?.backend,
        data: summary?.parkedUntil === undefined ? {} : { parked: stream },
        urgent: true,
        afterMs: (summary?.dueAt ?? now) - now,
      });
      if (jobs.length < mostInOneAdd) continue;
      await this.queue.add(jobs);
      jobs = [];
    }
    await this.queue.add(jobs);
  }
}
