import type { RunEvent } from '../../events/event.js';
import type { Clock } from '../../util/clock.js';
import type { Journal } from './journal.js';

interface Listener {
  /** Whether the driver means to go on. Asked as each commit starts, so that its last one gives up the lease. */
  keepsLease(): boolean;
  committed(events: readonly RunEvent[]): void;
  failed(error: unknown): void;
}

/** Commits a journal once a tick, so that the replies of one tick share a commit. */
export class Committer {
  /** The last commit gave up the lease. */
  released = false;
  readonly #journal: Journal;
  readonly #clock: Clock;
  readonly #listener: Listener;
  #waiting: { readonly count: number; readonly resolve: (durable: boolean) => void }[] = [];
  #cancelLinger: (() => void) | undefined;
  #busy = false;
  #failed = false;

  constructor(journal: Journal, clock: Clock, listener: Listener) {
    this.#clock = clock;
    this.#journal = journal;
    this.#listener = listener;
  }

  /** Commits at the end of this tick or, if more events are likely to follow soon, within `lingerMs`. */
  schedule(lingerMs = 0): void {
    if (this.#busy || this.#failed || !this.#journal.isDirty) return;
    if (lingerMs > 0) {
      this.#cancelLinger ??= this.#clock.after(lingerMs, () => this.schedule());
      return;
    }
    this.#cancelLinger?.();
    this.#cancelLinger = undefined;
    this.#busy = true;
    this.#clock.after(0, () => void this.#commit());
  }

  /** Waits until every event so far is durable. False if the store failed first. */
  durable(): Promise<boolean> {
    const count = this.#journal.events.length;
    if (this.#failed || this.#journal.committed >= count) return Promise.resolve(!this.#failed);
    this.schedule();
    return new Promise((resolve) => this.#waiting.push({ count, resolve }));
  }

  async #commit(): Promise<void> {
    const journal = this.#journal;
    const before = journal.committed;
    const keep = this.#listener.keepsLease();
    try {
      await journal.commit(keep);
      this.released = !keep;
      this.#listener.committed(journal.events.slice(before, journal.committed));
    } catch (error) {
      this.#failed = true;
      this.#listener.failed(error);
    }
    this.#busy = false;
    this.#waiting = this.#waiting.filter(({ count, resolve }) => {
      if (!this.#failed && count > journal.committed) return true;
      resolve(!this.#failed);
      return false;
    });
    this.schedule();
  }
}
