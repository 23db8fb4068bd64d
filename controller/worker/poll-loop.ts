import { sleep } from '../../util/clock.js';
import { systemClock } from '../runtime/system-clock.js';

/** Does some work at a steady pace, and sooner on request. It runs on real time, whatever clock the lifecycle has. */
export class PollLoop {
  readonly #ended: Promise<void>;
  #wake: (() => void) | undefined;
  #stopped = false;

  constructor(everyMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void) {
    this.#ended = this.#loop(everyMs, work, onError);
  }

  /** Does the work now or, if it is under way, once more straight after. */
  hurry(): void {
    this.#wake?.();
  }

  /** Waits for the work under way. */
  stop(): Promise<void> {
    this.#stopped = true;
    this.hurry();
    return this.#ended;
  }

  async #loop(everyMs: number, work: () => Promise<unknown>, onError: (error: unknown) => void): Promise<void> {
    // The end of the tick, so that requests made together are served together.
    for (await sleep(systemClock, 0); !this.#stopped; await sleep(systemClock, 0)) {
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      await work().catch(onError);
      const cancel = systemClock.after(everyMs, () => this.hurry());
      await woken;
      cancel();
    }
  }
}
