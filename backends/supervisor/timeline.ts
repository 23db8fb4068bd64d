import type { Cause, Journal } from '../protocol/envelope.js';
import type { Exit } from '../protocol/status.js';

/** The longest delay that `setTimeout` takes. Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The task's only timer, and the account of its time. The first cause to come is final. */
export class Timeline {
  readonly ended: Promise<Cause>;
  journal: Journal = { begins: [] };
  readonly #startedAt = performance.now();
  readonly #deadlineMs: number;
  #totalMs: number | undefined;
  #announce: (cause: Cause) => void = () => {};

  constructor(deadlineMs: number) {
    this.#deadlineMs = deadlineMs;
    this.ended = new Promise((resolve) => {
      this.#announce = resolve;
    });
    this.#watchDeadline();
  }

  /**
   * Whether the task has ended. It reads the clock, since a timer fires late in a process that was paused or starved.
   */
  isOver(): boolean {
    if (this.#elapsedMs() >= this.#deadlineMs) this.end('deadline');
    return this.#totalMs !== undefined;
  }

  end(cause: Cause): void {
    if (this.#totalMs !== undefined) return;
    this.#totalMs = Math.min(this.#elapsedMs(), this.#deadlineMs);
    this.#announce(this.#totalMs === this.#deadlineMs ? 'deadline' : cause);
  }

  /** `failure` is how an earlier phase has failed, if one has. */
  beginPhase(failure: Exit | undefined): void {
    const atMs = this.#elapsedMs();
    if (this.isOver()) return;
    const { begins } = this.journal;
    this.journal = failure ? { begins, afterFailure: { exit: failure, atMs } } : { begins: [...begins, atMs] };
  }

  get totalMs(): number {
    return this.#totalMs ?? this.#deadlineMs;
  }

  #elapsedMs(): number {
    return Math.floor(performance.now() - this.#startedAt);
  }

  #watchDeadline(): void {
    if (this.isOver()) return;
    setTimeout(() => this.#watchDeadline(), Math.min(this.#deadlineMs - this.#elapsedMs(), MAX_TIMER_MS));
  }
}
