import { createController } from '../../../controller/controller.js';
import type { ControllerOptions } from '../../../controller/runtime/options.js';
import type { VirtualClock } from '../../../fake-backend/clock.js';
import { type Clock, sleep } from '../../../util/clock.js';
import { Crashable } from '../../crashable.js';
import type { SharedStore } from '../../shared-store.js';
import type { ServiceContext, ServiceUnderTest, StartService } from './contract.js';

/** How long a process that has died is away. */
const awayMs = 1000;

/** One process of the service. Once it is killed, it never hears another reply, timer or commit. */
export interface Process {
  readonly life: Crashable;
  readonly service: Promise<ServiceUnderTest>;
}

/** A service's processes, one after another, as a supervisor would keep them. */
export class Processes {
  /** Undefined while the service is down. */
  current: Process | undefined;
  readonly #start: StartService;
  readonly #options: Omit<ControllerOptions, 'store'>;
  readonly #store: SharedStore;
  readonly #clock: VirtualClock;
  readonly #data = new Map<string, unknown>();
  readonly #over = new AbortController();
  readonly #onStart: (process: Process) => void;

  constructor(
    start: StartService,
    parts: {
      readonly options: Omit<ControllerOptions, 'store'>;
      readonly store: SharedStore;
      readonly clock: VirtualClock;
      onStart(process: Process): void;
    },
  ) {
    this.#start = start;
    this.#options = parts.options;
    this.#store = parts.store;
    this.#clock = parts.clock;
    this.#onStart = parts.onStart;
  }

  start(): Process {
    let given: ControllerOptions | undefined;
    // The service makes its own controllers, from the options that stop working when this one is killed.
    const keep = (options: ControllerOptions) => {
      given = options;
      return createController(options);
    };
    const life = new Crashable(keep, { ...this.#options, clock: this.#clock }, this.#store);
    const options = given as ServiceContext['options'];
    const clock = withRealPolls(options.clock);
    const context = { options: { ...options, clock }, data: this.#data, still: this.#clock.still };
    this.current = { life, service: Promise.resolve(context).then(this.#start) };
    this.#onStart(this.current);
    return this.current;
  }

  /** Kills the process, and starts the next a moment later. */
  async replace(process = this.current): Promise<void> {
    if (process === undefined || process !== this.current) return;
    this.current = undefined;
    process.life.kill();
    await sleep(this.#clock, awayMs, this.#over.signal);
    if (!this.#over.signal.aborted) this.start();
  }

  end(): void {
    this.#over.abort();
    this.current?.life.kill();
  }
}

/**
 * The shared store plays a poll only when it can find something new, which suits the controller's own polls. Those come
 * every few seconds at most, so a slower one is the service's, and every turn of it is played.
 */
function withRealPolls(clock: Clock): Clock {
  return {
    ...clock,
    every(ms, callback) {
      if (ms < 10_000 && clock.every) return clock.every(ms, callback);
      const turn = (): void => {
        cancel = clock.after(ms, turn);
        callback();
      };
      let cancel = clock.after(ms, turn);
      return () => cancel();
    },
  };
}
