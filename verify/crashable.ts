import type { Controller } from '../controller/controller.js';
import type { ControllerOptions } from '../controller/runtime/options.js';
import { aroundCalls } from '../fake-backend/clock.js';
import type { Clock } from '../util/clock.js';
import { mapValues } from '../util/map-values.js';
import type { Client, SharedStore } from './shared-store.js';

/** A real controller that can be killed as a process is: it never hears another reply, timer or commit. */
export class Crashable implements Client {
  state: Client['state'] = 'running';
  readonly controller: Controller;
  readonly died: Promise<void>;
  #die: () => void = () => {};

  constructor(
    create: (options: ControllerOptions) => Controller,
    options: Omit<ControllerOptions, 'store'> & { readonly clock: Clock },
    store: SharedStore,
  ) {
    const { backend, clock } = options;
    const isDead = (): boolean => this.state === 'dead';
    // A promise that outlived the controller would keep all that waits on it in memory.
    const never = new Promise<never>(() => {});
    const untilKilled = <Target extends object>(target: Target): Target =>
      aroundCalls(target, (call) => {
        const result = isDead() ? never : call();
        return result instanceof Promise ? result.finally(() => (isDead() ? never : undefined)) : result;
      });
    this.died = new Promise((resolve) => {
      this.#die = resolve;
    });
    this.controller = create({
      ...options,
      backend: { ...backend, providers: mapValues(backend.providers, untilKilled) as typeof backend.providers },
      store: untilKilled(store.connect(this)),
      clock: {
        now: clock.now,
        after: (ms, callback) => clock.after(ms, () => isDead() || callback()),
        every: (ms, callback) => store.every(ms, () => isDead() || callback()),
      },
    });
  }

  kill(): void {
    if (this.state === 'dead') return;
    this.state = 'dead';
    // Closing stops what a wrapper of the controller has running. It need not return, since the controller hears nothing.
    void this.controller.close();
    this.#die();
  }
}
