import { randomUUID } from 'node:crypto';
import type { Head, Lease, Store } from '../../stores/store.js';
import type { Clock } from '../../util/clock.js';
import { livenessOf, ownIdentity } from './process-identity.js';
import { everyOf } from './system-clock.js';

const cancelPollMs = 250;

/**
 * The leases that this process no longer holds and could not give up, as `HOLDER RUN`. Their holder's process is alive,
 * so another of its controllers would otherwise take the runs for driven.
 */
const unreleasedHere = new Set<string>();

/** Holds one controller's leases: renews them, and passes on cancellations that other processes leave in the store. */
export class Leases {
  readonly lease: Lease;
  readonly #store: Store;
  readonly #onError: (error: unknown) => void;
  /** How to cancel each run that is held. */
  readonly #held = new Map<string, () => void>();
  /** Leases that could not be given up. Renewal would keep them alive for good, so each poll tries again. */
  readonly #unreleased = new Set<string>();
  readonly #every: NonNullable<Clock['every']>;
  #stopPolling: (() => void) | undefined;
  #polling = false;
  #failing = false;
  #renewedAt = 0;

  constructor(
    store: Store,
    clock: Clock,
    ttlMs: number,
    yieldsWhenExpired: boolean,
    onError: (error: unknown) => void,
  ) {
    this.#store = store;
    this.#onError = onError;
    this.#every = everyOf(clock);
    this.lease = { holder: [yieldsWhenExpired ? 'yields' : 'keeps', ownIdentity(), randomUUID()].join('|'), ttlMs };
  }

  /** Whether another live driver holds the run. */
  isHeldElsewhere({ lease, stream }: Head): boolean {
    if (lease === null || lease.holder === this.lease.holder || unreleasedHere.has(`${lease.holder} ${stream}`))
      return false;
    const [mode, identity = ''] = lease.holder.split('|');
    const liveness = livenessOf(identity);
    if (liveness === 'dead') return false;
    return !lease.expired || (liveness === 'alive' && mode === 'keeps');
  }

  hold(runId: string, cancel: () => void): void {
    this.#held.set(runId, cancel);
    this.#forget(runId);
    this.#stopPolling ??= this.#every(cancelPollMs, () => void this.#poll());
  }

  /** Stops holding a run. `released` says that its last append has given up the lease already. */
  async drop(runId: string, released: boolean): Promise<void> {
    this.#held.delete(runId);
    if (released) return;
    await this.#store.release(runId, this.lease.holder).catch(() => {
      this.#unreleased.add(runId);
      unreleasedHere.add(`${this.lease.holder} ${runId}`);
    });
  }

  #forget(runId: string): void {
    this.#unreleased.delete(runId);
    unreleasedHere.delete(`${this.lease.holder} ${runId}`);
  }

  /** Stops polling, once there is no lease left to give up. Until then it goes on, but keeps no process alive. */
  stop(): void {
    if (this.#unreleased.size > 0) return;
    this.#stopPolling?.();
    this.#stopPolling = undefined;
  }

  async #poll(): Promise<void> {
    if (this.#held.size + this.#unreleased.size === 0) return this.stop();
    if (this.#polling) return;
    this.#polling = true;
    try {
      for (const runId of this.#unreleased) {
        await this.#store.release(runId, this.lease.holder);
        this.#forget(runId);
      }
      if (this.#held.size === 0) return;
      if (performance.now() - this.#renewedAt >= this.lease.ttlMs / 4) {
        await this.#store.renew(this.lease);
        this.#renewedAt = performance.now();
      }
      for (const runId of await this.#store.cancelRequests(this.lease.holder)) this.#held.get(runId)?.();
      this.#failing = false;
    } catch (error) {
      if (!this.#failing && this.#held.size > 0) this.#onError(error);
      this.#failing = true;
    } finally {
      this.#polling = false;
    }
  }
}
