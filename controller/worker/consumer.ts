import type { Claim, Job, Queue, Settlement } from '../../stores/queue.js';
import { backendOf } from './groups.js';
import { PollLoop } from './poll-loop.js';

export interface ConsumerOptions<Data extends object> {
  /** The most jobs of one backend under way at once. */
  readonly concurrency: number;
  readonly pollMs: number;
  /** Groups that this consumer leaves to others. It is read before each claim. */
  ignored?(): readonly string[];
  /** Does a job, and gives the one that follows it. It never rejects. */
  handle(claim: Claim<Data>): Promise<Job<Data> | null>;
  onError(error: unknown): void;
}

const heartbeatMs = 2000;
const settleEveryMs = 1000;
/** Small enough that workers share a burst. */
const mostInOneClaim = 32;

/** Claims one queue's jobs, keeps the claims alive, and settles them. Each of the three is one query for many jobs. */
export class Consumer<Data extends object> {
  readonly #queue: Queue<Data>;
  readonly #options: ConsumerOptions<Data>;
  readonly #underWay = new Map<Claim<Data>, Promise<void>>();
  readonly #countByBackend = new Map<string, number>();
  /** A claim can only leave groups out by name, so these are all that have been seen. */
  readonly #groups = new Set<string>();
  readonly #finished: Settlement<Data>[] = [];
  readonly #claiming: PollLoop;
  readonly #touching: PollLoop;
  readonly #settling: PollLoop;
  /** Until when only full backends are taken to have jobs waiting. */
  #noOthersUntil = 0;

  constructor(queue: Queue<Data>, options: ConsumerOptions<Data>) {
    this.#queue = queue;
    this.#options = options;
    this.#claiming = new PollLoop(options.pollMs, () => this.#claim(), options.onError);
    this.#touching = new PollLoop(heartbeatMs, () => this.#touch(), options.onError);
    this.#settling = new PollLoop(settleEveryMs, () => this.#settle(), options.onError);
  }

  /** Looks for jobs now. */
  hurry(): void {
    this.#claiming.hurry();
  }

  stopClaiming(): Promise<void> {
    return this.#claiming.stop();
  }

  /** Waits for the jobs under way. */
  async idle(): Promise<void> {
    await Promise.all(this.#underWay.values());
  }

  /** Settles what is finished and hands back what is not. If that fails, the claims lapse by themselves. */
  async stop(): Promise<void> {
    await Promise.all([this.#claiming.stop(), this.#touching.stop(), this.#settling.stop()]);
    for (const claim of this.#underWay.keys()) this.#finished.push({ claim, next: claim });
    await this.#settle().catch(this.#options.onError);
  }

  #isFull(group: string): boolean {
    return (this.#countByBackend.get(backendOf(group)) ?? 0) >= this.#options.concurrency;
  }

  async #claim(): Promise<void> {
    const { concurrency, ignored } = this.#options;
    const full = [...this.#groups].filter((group) => this.#isFull(group));
    // The whole batch may be of one backend, so it has to fit the one with the least room.
    const fullest = Math.max(0, ...[...this.#countByBackend.values()].filter((count) => count < concurrency));
    const limit = Math.min(concurrency - fullest, mostInOneClaim);
    const claims = await this.#queue.claim(limit, [...full, ...(ignored?.() ?? [])]);
    for (const claim of claims) {
      const { group = '' } = claim;
      this.#groups.add(group);
      if (this.#isFull(group)) this.#finish({ claim, next: claim });
      else this.#underWay.set(claim, this.#work(claim, backendOf(group)));
    }
    if (full.length > 0 && claims.length === 0) this.#noOthersUntil = performance.now() + this.#options.pollMs;
    // Looking past a full backend's jobs reads them all, so a look that found nothing is not repeated before the next poll.
    const isInVain = performance.now() < this.#noOthersUntil && claims.every(({ group = '' }) => this.#isFull(group));
    if (claims.length === limit && !isInVain) this.hurry();
  }

  async #work(claim: Claim<Data>, backend: string): Promise<void> {
    this.#countByBackend.set(backend, (this.#countByBackend.get(backend) ?? 0) + 1);
    const next = await this.#options.handle(claim);
    const count = this.#countByBackend.get(backend) ?? 0;
    this.#countByBackend.set(backend, count - 1);
    this.#underWay.delete(claim);
    this.#finish({ claim, next });
    if (count >= this.#options.concurrency) this.hurry();
  }

  #finish(settlement: Settlement<Data>): void {
    this.#finished.push(settlement);
    // Nothing waits for the removal of a job that has none to follow it, so many share one query.
    if (settlement.next !== null) this.#settling.hurry();
  }

  async #touch(): Promise<void> {
    if (this.#underWay.size > 0) await this.#queue.touch([...this.#underWay.keys()]);
  }

  async #settle(): Promise<void> {
    const batch = [...this.#finished];
    if (batch.length === 0) return;
    await this.#queue.settle(batch);
    this.#finished.splice(0, batch.length);
  }
}
