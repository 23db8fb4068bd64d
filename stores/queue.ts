import type { Store } from './store.js';

/** A piece of work. A queue has at most one job for each key, waiting or claimed. */
export interface Job<Data extends object> {
  readonly key: string;
  readonly group?: string | undefined;
  readonly data: Data;
  /** How long from now until it can be claimed, on the queue's own clock. Default 0. */
  readonly afterMs?: number;
  /** It goes before the jobs that are not. */
  readonly urgent?: boolean;
}

/** One attempt at a job. It lapses after 10 s with no `touch`, and the job is then offered again. */
export interface Claim<Data extends object> extends Job<Data> {
  readonly id: string;
  readonly retryCount: number;
}

/** The end of an attempt, and the job that follows it under the same key, if any does. */
export interface Settlement<Data extends object> {
  readonly claim: Claim<Data>;
  readonly next: Job<Data> | null;
}

/** What a worker needs of a job engine. Each call throws `store-unavailable` if it cannot work. */
export interface Queue<Data extends object> {
  /** Leaves out each job whose key has one already. */
  add(jobs: readonly Job<Data>[]): Promise<void>;
  claim(limit: number, exceptGroups: readonly string[]): Promise<Claim<Data>[]>;
  touch(claims: readonly Claim<Data>[]): Promise<void>;
  /** Removes the jobs and adds those that follow, in one transaction. A claim that has lapsed removes nothing. */
  settle(settlements: readonly Settlement<Data>[]): Promise<void>;
  /** Replaces the unclaimed jobs whose data contains this. A claim that is made meanwhile lapses. */
  replaceWaiting(data: Partial<Data>, change: (job: Job<Data>) => Job<Data>): Promise<void>;
}

/** A store with a job engine in the same database. */
export interface QueuedStore extends Store {
  /** @internal The queue of this name, which is made on first use. */
  queue<Data extends object>(name: string): Queue<Data>;
  /** @internal Offers the jobs of lapsed claims again, and does the engine's housekeeping. */
  supervise(): Promise<void>;
}

/** The queue of runs to drive. Its jobs have a run's id as their key, and a group that starts with its backend. */
export const runsQueue = 'runs';
