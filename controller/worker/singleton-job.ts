import { createHash } from 'node:crypto';
import { hostname } from 'node:os';
import type { Backend } from '../../backends/backend.js';
import type { Queue } from '../../stores/queue.js';
import type { SweepReport } from '../operations/sweep.js';
import { Consumer } from './consumer.js';
import type { WorkerLogger } from './log.js';
import { logOutage } from './outages.js';

/** Work that one worker does for all, again and again. It gives the data and the pause for the next time. */
export type SingletonJob<Data> = (data: Data) => Promise<{ readonly afterMs: number; readonly data: Data }>;

const pollMs = 1000;
const retryMs = 5000;

/** Schedules the job unless another worker has, and takes it on whenever this worker is first to find it due. */
export async function startSingletonJob<Data extends object>(
  queue: Queue<Data>,
  first: Data,
  work: SingletonJob<Data>,
  onError: (error: unknown) => void,
): Promise<Consumer<Data>> {
  const job = { key: 'chore', group: 'chore' };
  await queue.add([{ ...job, data: first }]);
  return new Consumer(queue, {
    concurrency: 1,
    pollMs,
    onError,
    async handle({ data }) {
      try {
        return { ...job, ...(await work(data)) };
      } catch (error) {
        onError(error);
        return { ...job, data, afterMs: retryMs };
      }
    },
  });
}

export interface Sweeps {
  /** The scopes that the last sweep could not list. */
  readonly failing: readonly string[];
}

interface SweepJobOptions {
  readonly everyMs: number;
  sweep(): Promise<SweepReport>;
  recovered(scope: string): void;
  readonly log: WorkerLogger;
}

/** A listing logs nothing, so it is the cheap way to learn that a scope is back. */
const probeMs = 60_000;

export function sweepJob({ everyMs, sweep, recovered, log }: SweepJobOptions): SingletonJob<Sweeps> {
  return async (last) => {
    const causes = new Map((await sweep()).failed.map(({ scope, message }) => [scope, message]));
    const failing = [...causes.keys()];
    for (const [scope, cause] of causes) if (!last.failing.includes(scope)) logOutage(log, `scope ${scope}`, cause);
    for (const scope of last.failing.filter((one) => !causes.has(one))) {
      logOutage(log, `scope ${scope}`, undefined);
      recovered(scope);
    }
    return { afterMs: failing.length > 0 ? Math.min(everyMs, probeMs) : everyMs, data: { failing } };
  };
}

/** Workers share a sweep only if they would sweep the same places at the same pace. */
export function sweepQueueName(owner: string | undefined, backends: readonly Backend[], everyMs: number): string {
  const places = backends.flatMap(({ providers }) =>
    // A path is another place on each machine.
    Object.entries(providers).map(([name, { scope }]) => [
      name,
      /^(unix|local):/.test(scope) ? hostname() + scope : scope,
    ]),
  );
  const digest = createHash('sha256').update(JSON.stringify([owner, places.sort(), everyMs]));
  return `sweep-${digest.digest('hex').slice(0, 16)}`;
}
