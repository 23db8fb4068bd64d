import { CloseoutError } from '../events/errors.js';
import type { RunEvent } from '../events/event.js';
import { aroundCalls } from '../fake-backend/clock.js';
import { decode } from '../stores/codec.js';
import type { Append, AppendResult, Head, Store } from '../stores/store.js';
import { type Clock, sleep } from '../util/clock.js';

/** One controller, as the store knows it. */
export interface Client {
  /** `closed`: its `close` has returned, and its process lives on. */
  state: 'running' | 'closing' | 'closed' | 'dead';
}

/** What has really been stored of a run. */
export interface StoredRun {
  readonly open: boolean;
  readonly resting: boolean;
  /** Its log leaves it to a worker. */
  readonly queued: boolean;
  readonly writer: Client;
  /** The writer has the lease. */
  readonly leased: boolean;
  readonly changedAt: number;
}

const outage = (): CloseoutError => new CloseoutError('store-unavailable', 'The store cannot be reached.');

/** The store that a scenario's controllers share. It has outages, and knows who really holds each run. */
export class SharedStore {
  readonly runs = new Map<string, StoredRun>();
  /** The store with no outage. It shows no lease of a dead controller, which a real one's process id would void. */
  readonly reliable: Store;
  hasHadOutage = false;
  lastCommitAt: number;
  readonly #clock: Clock;
  readonly #committed: (event: RunEvent) => void;
  readonly #holders = new Map<string, Client>();
  readonly #cancelled = new Set<string>();
  readonly #polls = new Set<{ readonly ms: number; readonly callback: () => void; isDue: boolean }>();
  #outages = 0;
  #losesAnswer = false;

  constructor(store: Store, clock: Clock, committed: (event: RunEvent) => void) {
    this.#clock = clock;
    this.#committed = committed;
    this.lastCommitAt = clock.now();
    const shown = (head: Head): Head =>
      this.#holders.get(head.lease?.holder ?? '')?.state === 'dead' ? { ...head, lease: null } : head;
    this.reliable = withMethods(store, {
      head: (stream) => store.head(stream).then((head) => head && shown(head)),
      heads: async (query) => (await store.heads(query)).map(shown),
    });
  }

  /** Fails every call for this long. With `losesAnswer`, the first commit is made all the same. */
  async fail(ms: number, losesAnswer: boolean): Promise<void> {
    this.hasHadOutage = true;
    this.#outages++;
    this.#losesAnswer ||= losesAnswer;
    await sleep(this.#clock, ms);
    if (--this.#outages === 0) this.#losesAnswer = false;
    this.#poll();
  }

  /** A controller's poll of the store. Of its many turns, only those are played that can find something new. */
  every(ms: number, callback: () => void): () => void {
    const poll = { ms, callback, isDue: false };
    this.#polls.add(poll);
    return () => void this.#polls.delete(poll);
  }

  #poll(): void {
    for (const poll of this.#polls) {
      if (poll.isDue) continue;
      poll.isDue = true;
      this.#clock.after(poll.ms, () => {
        poll.isDue = false;
        if (this.#polls.has(poll)) poll.callback();
      });
    }
  }

  async #append(writer: Client, append: Append): Promise<AppendResult> {
    const { stream, summary, lease, entries } = append;
    if (lease !== null) this.#holders.set(lease.holder, writer);
    const result = await this.reliable.append(append);
    if (result.status !== 'committed') return result;
    this.lastCommitAt = this.#clock.now();
    if (summary === null) return result;
    const events = entries.map((entry) => decode(stream, entry) as RunEvent);
    let queued = this.runs.get(stream)?.queued ?? false;
    for (const { type, data } of events) {
      if (type === 'run.requested' || type === 'run.resumed') queued = data.queued ?? false;
    }
    const { open, resting } = summary;
    this.runs.set(stream, { open, resting, queued, writer, leased: lease !== null, changedAt: this.lastCommitAt });
    if (this.#cancelled.has(stream)) this.#poll();
    for (const event of events) this.#committed(event);
    return result;
  }

  /** The store as one controller reaches it. */
  connect(client: Client): Store {
    const { reliable } = this;
    const watched = withMethods(reliable, {
      release: async (stream, holder) => {
        await reliable.release(stream, holder);
        const run = this.runs.get(stream);
        if (run?.writer === client) this.runs.set(stream, { ...run, leased: false, changedAt: this.#clock.now() });
      },
      requestCancel: async (runId) => {
        await reliable.requestCancel(runId);
        this.#cancelled.add(runId);
        this.#poll();
      },
    });
    return withMethods(
      aroundCalls(watched, (call) => (this.#outages > 0 ? Promise.reject(outage()) : call())),
      {
        append: async (append) => {
          if (this.#outages === 0) return this.#append(client, append);
          const lands = this.#losesAnswer;
          this.#losesAnswer = false;
          if (lands) await this.#append(client, append);
          throw outage();
        },
      },
    );
  }
}

function withMethods(store: Store, methods: Partial<Store>): Store {
  return Object.assign(Object.create(aroundCalls(store, (call) => call())), methods);
}
