import { safeOnError } from '../runtime/hooks.js';
import { isOutage } from './poll-loop.js';

const quietMs = 60_000;
/** Two heartbeats of a claim or a lease. */
const recoveryMs = 4000;

/** Passes a worker's errors on. While the database is down every run and loop fails alike, so one is reported a minute. */
export class Outages {
  readonly #report: (error: unknown) => void;
  #seenAt = -Infinity;
  #reportedAt = -Infinity;

  constructor(report?: (error: unknown) => void) {
    this.#report = safeOnError(report);
  }

  readonly onError = (error: unknown): void => {
    if (isOutage(error)) {
      this.#seenAt = performance.now();
      if (this.#seenAt < this.#reportedAt + quietMs) return;
      this.#reportedAt = this.#seenAt;
    }
    this.#report(error);
  };

  isRecent(): boolean {
    return performance.now() < this.#seenAt + recoveryMs;
  }

  /** For a worker that has stopped. A sweep that it left behind fails when the store closes, which is no news. */
  mute(): void {
    this.#reportedAt = Infinity;
  }
}
