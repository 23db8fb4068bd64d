import {
  type ConstructorOptions,
  type Db,
  type JobAttempt,
  type JobInsert,
  type JobWithMetadata,
  PgBoss,
} from 'pg-boss';
import { storeClosed } from '../checks.js';
import type { Claim, Job, Queue } from '../queue.js';
import { stallSetting, unavailable } from './connections.js';
import type { Settings } from './options.js';

const queueSettings = {
  policy: 'exclusive',
  heartbeatSeconds: 10,
  // The heartbeat finds dead workers. The engine's own limits must cut off no run that is long or unlucky.
  expireInSeconds: 7 * 86_400,
  retryLimit: 1_000_000,
  retryDelay: 0,
} as const;

const mostFound = 100_000;

function inserts<Data extends object>(jobs: readonly Job<Data>[]): JobInsert[] {
  return jobs.map(({ key, group, data, afterMs = 0, urgent }) => ({
    singletonKey: key,
    ...(group !== undefined && { group: { id: group } }),
    data,
    startAfter: Math.ceil(Math.max(afterMs, 0)) / 1000,
    priority: urgent ? 1 : 0,
  }));
}

function claimOf<Data extends object>(job: JobWithMetadata<Data>): Claim<Data> {
  const { id, retryCount, singletonKey, groupId, data, priority } = job;
  return { id, retryCount, key: singletonKey ?? '', group: groupId ?? undefined, data, urgent: priority > 0 };
}

function attemptOf({ id, retryCount }: Claim<object>): JobAttempt {
  return { id, retryCount };
}

/** pg-boss, in a schema of its own. It connects and migrates on first use. */
export class Boss {
  readonly #boss: PgBoss;
  readonly #opened = new Map<string, Promise<void>>();
  #closed = false;

  constructor(url: string, { schema, timeoutMs, stallTimeoutMs }: Settings) {
    const pool = { query_timeout: timeoutMs, keepAlive: true };
    const options: ConstructorOptions = {
      ...pool,
      connectionString: url,
      connectionTimeoutMillis: timeoutMs,
      application_name: 'closeout-queue',
      max: 4,
      schema,
      // A worker calls `supervise` on its own schedule, and a producer never does.
      supervise: false,
      monitorIntervalSeconds: 1,
      // It would read the tables' statistics at each `supervise`, for a warning that nothing listens to.
      monitorVacuum: false,
      schedule: false,
      registerInstance: false,
    };
    this.#boss = new PgBoss(options);
    // PgBouncer refuses a connection that has this among its startup parameters.
    void (this.#boss.getDb() as Required<Db>).setSessionStatements([stallSetting(stallTimeoutMs)]);
    // pg-boss emits errors for broken idle connections and missed refreshes. They are ignored, since an outage also
    // fails the calls.
    this.#boss.on('error', () => {});
  }

  async #use<Result>(work: (boss: PgBoss) => Promise<Result>): Promise<Result> {
    if (this.#closed) throw storeClosed();
    try {
      return await work(await this.#boss.start());
    } catch (error) {
      throw unavailable(error);
    }
  }

  /** Makes the queue if need be. After this, `insert` needs no connection but the one that it is given. */
  open(name: string): Promise<void> {
    const opened =
      this.#opened.get(name) ??
      this.#use(async (boss) => {
        await boss.createQueue(name, queueSettings);
        // The engine looks a queue up when it is first used, and must not do so while a caller's transaction is open.
        await boss.findJobs(name, { limit: 1, key: '', queued: true });
      }).catch((error: unknown) => {
        this.#opened.delete(name);
        throw error;
      });
    this.#opened.set(name, opened);
    return opened;
  }

  /** Adds jobs to an open queue, in the caller's transaction. */
  async insert(name: string, jobs: readonly Job<object>[], db: Db): Promise<void> {
    if (jobs.length > 0) await this.#boss.insert(name, inserts(jobs), { db });
  }

  queue<Data extends object>(name: string): Queue<Data> {
    const use = <Result>(work: (boss: PgBoss) => Promise<Result>): Promise<Result> =>
      this.open(name).then(() => this.#use(work));
    return {
      add: (jobs) => use((boss) => this.insert(name, jobs, boss.getDb())),
      claim: (batchSize, exceptGroups) =>
        use(async (boss) => {
          const options = { batchSize, ignoreGroups: [...exceptGroups], includeMetadata: true as const };
          return (await boss.fetch<Data>(name, options)).map(claimOf);
        }),
      touch: (claims) => use(async (boss) => void (await boss.touch(name, claims.map(attemptOf)))),
      settle: (settlements) => {
        const attempts = settlements.map(({ claim }) => attemptOf(claim));
        return use(() =>
          this.#replace(
            name,
            attempts,
            settlements.flatMap(({ next }) => next ?? []),
          ),
        );
      },
      replaceWaiting: (data, change) =>
        use(async (boss) => {
          const found = await boss.findJobs<Data>(name, { data, queued: true, limit: mostFound });
          if (found.length > 0)
            await this.#replace(
              name,
              found.map(({ id }) => id),
              found.map(claimOf).map(change),
            );
        }),
    };
  }

  /** The log is the history, so a finished job is deleted rather than kept as completed. */
  async #replace(name: string, old: string[] | JobAttempt[], following: readonly Job<object>[]): Promise<void> {
    if (following.length === 0) return void (await this.#boss.deleteJob(name, old));
    const transaction = await (this.#boss.getDb() as Required<Db>).beginTransaction();
    try {
      await this.#boss.deleteJob(name, old, { db: transaction.db });
      await this.insert(name, following, transaction.db);
    } catch (error) {
      await transaction.rollback().catch(() => {});
      throw error;
    }
    await transaction.commit();
  }

  supervise(): Promise<void> {
    return this.#use((boss) => boss.supervise());
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#boss.stop({ graceful: false });
  }
}
