import type { Envelope } from '../../events/envelope.js';

/** Why a task ended. `finished` means by itself. */
export type Cause = 'finished' | 'deadline' | 'stopped' | 'setup-failed' | 'bad-runner-report';

/** The longest delay that `setTimeout` takes. Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** The task's only timer, and the account of its time. The first cause to come is final. */
export class Timeline {
  readonly ended: Promise<Cause>;
  readonly #startedAt = performance.now();
  readonly #deadlineMs: number;
  /** Setup is charged to the first phase. */
  readonly #phaseStartsMs = [0];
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

  /** Any phase that is passed over gets no time. */
  beginPhase(index: number): void {
    const nowMs = this.#elapsedMs();
    if (this.isOver()) return;
    while (this.#phaseStartsMs.length <= index) this.#phaseStartsMs.push(nowMs);
  }

  times(phases: number): Pick<Envelope, 'phase' | 'phaseMs' | 'totalMs'> {
    const totalMs = this.#totalMs ?? this.#deadlineMs;
    const startOf = (index: number): number => this.#phaseStartsMs[index] ?? totalMs;
    const phaseMs = Array.from({ length: phases }, (_, index) => startOf(index + 1) - startOf(index));
    return { phase: this.#phaseStartsMs.length - 1, phaseMs, totalMs };
  }

  #elapsedMs(): number {
    return Math.floor(performance.now() - this.#startedAt);
  }

  #watchDeadline(): void {
    if (this.isOver()) return;
    setTimeout(() => this.#watchDeadline(), Math.min(this.#deadlineMs - this.#elapsedMs(), MAX_TIMER_MS));
  }
}
