import type { Backend } from '../backends/backend.js';
import type { Controller } from '../controller/controller.js';
import { allHeads } from '../controller/log/history.js';
import type { ControllerOptions } from '../controller/runtime/options.js';
import { CloseoutError } from '../events/errors.js';
import type { RunEvent } from '../events/event.js';
import { aroundCalls } from '../fake-backend/clock.js';
import { decode } from '../stores/codec.js';
import type { Store } from '../stores/store.js';
import { type Clock, sleep } from '../util/clock.js';

const never = new Promise<never>(() => {});
const maxCrashes = 1000;

/** What outlives a crash. */
interface Parts {
  readonly backend: Backend;
  readonly store: Store;
  readonly clock: Clock;
  create(options: ControllerOptions): Controller;
  committed(event: RunEvent): void;
}

/** One controller, from its start until it is killed. */
interface Incarnation {
  readonly controller: Controller;
  /** Resolves, with how long the next controller takes to come, when this one dies. */
  readonly died: Promise<number>;
  die(awayMs: number): void;
}

/** A real controller that can be killed as a process is: it never hears another reply, timer or commit. */
export class Crashable {
  readonly #parts: Parts;
  #current: Incarnation;
  #crashes = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#current = this.#start();
  }

  get controller(): Controller {
    return this.#current.controller;
  }

  crash(awayMs: number): void {
    this.#current.die(awayMs);
  }

  #start(): Incarnation {
    let dead = false;
    const untilKilled = <Target extends object>(target: Target): Target =>
      aroundCalls(target, (call) => {
        const result = dead ? never : call();
        return result instanceof Promise ? result.finally(() => (dead ? never : undefined)) : result;
      });
    const store: Store = Object.create(aroundCalls(this.#parts.store, (call) => call()));
    store.append = async (append) => {
      const result = await this.#parts.store.append(append);
      if (result.status !== 'committed' || append.summary === null) return result;
      for (const entry of append.entries) this.#parts.committed(decode(append.stream, entry) as RunEvent);
      return result;
    };
    const providers = Object.entries(this.#parts.backend.providers).map(([name, provider]) => [
      name,
      untilKilled(provider),
    ]);
    const controller = this.#parts.create({
      backend: { ...this.#parts.backend, providers: Object.fromEntries(providers) },
      store: untilKilled(store),
      owner: 'simulation',
      secrets: (name) => `value-of-${name}`,
      // A refused retry is an expected result of some scenarios, and shows in the record.
      onError() {},
      clock: {
        now: this.#parts.clock.now,
        after: (ms, callback) => this.#parts.clock.after(ms, () => dead || callback()),
      },
    });
    let die: Incarnation['die'] = () => {};
    const died = new Promise<number>((resolve) => {
      die = (awayMs) => {
        dead = true;
        // Closing stops its heartbeat. It never returns, since the controller hears nothing.
        void controller.close();
        resolve(awayMs);
      };
    });
    return { controller, died, die };
  }

  /** Waits until what `act` began is at rest, through any number of crashes. False if it was refused. */
  async toRest(act: (controller: Controller) => Promise<unknown>): Promise<boolean> {
    const accepted = act(this.controller).then(
      () => true,
      (error: unknown) => {
        if (error instanceof CloseoutError && (error.code === 'not-allowed' || error.code === 'admission-refused'))
          return false;
        throw error;
      },
    );
    let result = await Promise.race([this.#current.died, accepted]);
    while (typeof result === 'number') {
      if (++this.#crashes > maxCrashes)
        throw new CloseoutError('bad-request', `The controller crashed ${maxCrashes} times without coming to rest.`);
      await sleep(this.#parts.clock, result);
      this.#current = this.#start();
      result = await Promise.race([this.#current.died, this.#resumeAll()]);
    }
    return result;
  }

  async #resumeAll(): Promise<true> {
    const abandoned: string[] = [];
    for await (const { stream, lease, summary } of allHeads(this.#parts.store, 'open')) {
      // On a real machine, the dead holder's process id shows that its lease is void.
      if (lease !== null) await this.#parts.store.release(stream, lease.holder);
      if (!summary?.resting) abandoned.push(stream);
    }
    const { controller } = this;
    await Promise.all(abandoned.reverse().map((runId) => controller.resume(runId)));
    return true;
  }
}
