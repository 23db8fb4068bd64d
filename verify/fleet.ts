import { type Controller, createController } from '../controller/controller.js';
import type { CleanupOptions } from '../controller/operations/cleanup.js';
import type { ControllerOptions } from '../controller/runtime/options.js';
import { CloseoutError } from '../events/errors.js';
import { type Clock, sleep } from '../util/clock.js';
import { Crashable } from './crashable.js';
import { hiddenByCleanup, hiddenFromList, isDriven } from './nothing-hidden.js';
import type { SharedStore } from './shared-store.js';

const maxCrashes = 1000;

type Act = (controller: Controller) => Promise<unknown>;

/** What outlives any one controller. */
interface Parts {
  readonly size: number;
  readonly store: SharedStore;
  /** The true time. */
  readonly clock: Clock;
  /** No driver goes this long without a commit. */
  readonly maxSilenceMs: number;
  create(options: ControllerOptions): Controller;
  options(replacesAnother: boolean): Omit<ControllerOptions, 'store'>;
  hidden(message: string): void;
}

/** One controller after another. `next` is set from the end of one until the next has started. */
interface Place {
  current: Crashable;
  next?: Promise<void> | undefined;
}

/** A scenario's controllers. One that dies or shuts down is replaced. */
export class Fleet {
  /** The clock that the controllers and their operator read. */
  readonly clock: Clock;
  /** How far that clock is ahead of the true time. */
  offsetMs = 0;
  readonly #parts: Parts;
  readonly #places: Place[];
  readonly #started: Crashable[] = [];
  readonly #underWay = new Set<Promise<unknown>>();
  #failure: { readonly error: unknown } | undefined;
  #crashes = 0;
  #busySince = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.clock = { now: () => parts.clock.now() + this.offsetMs, after: parts.clock.after };
    this.#places = Array.from({ length: parts.size }, () => ({ current: this.#start(false) }));
  }

  /** The first controller. */
  get controller(): Controller {
    return this.#place(1).current.controller;
  }

  #place(nth: number): Place {
    return this.#places[(nth - 1) % this.#places.length] as Place;
  }

  #start(replacesAnother: boolean): Crashable {
    const { create, options, store } = this.#parts;
    const given = options(replacesAnother);
    // A driver's own error can reach nobody but a cleanup's report, where it would pass for a failure of the platform.
    const stopped = (error: unknown): void => {
      if (error !== undefined && !(error instanceof CloseoutError)) this.#failure ??= { error };
    };
    const observers = [...(given.observers ?? []), () => ({ stopped })];
    const after: Clock['after'] = (ms, callback) =>
      this.clock.after(ms, () => (this.#isStalled() ? this.#breakStall() : callback()));
    const started = new Crashable(create, { ...given, observers, clock: { ...this.clock, after } }, store);
    this.#started.push(started);
    return started;
  }

  #isStalled(): boolean {
    const { clock, store, maxSilenceMs } = this.#parts;
    return this.#underWay.size > 0 && clock.now() - Math.max(store.lastCommitAt, this.#busySince) > maxSilenceMs;
  }

  /** Ends a wait that would go on for ever, so that the scenario can report it. */
  #breakStall(): void {
    this.#parts.hidden('a controller goes on waiting, and no run moves');
    this.killAll();
    for (const place of this.#places) place.current = this.#start(true);
    this.#busySince = this.#parts.clock.now();
  }

  #track<Result>(work: Promise<Result>): Promise<Result | false> {
    const tracked = work
      .catch((error: unknown) => {
        this.#failure ??= { error };
        return false as const;
      })
      .finally(() => this.#underWay.delete(tracked));
    this.#underWay.add(tracked);
    return tracked;
  }

  #isRefusal(error: unknown, { state }: Crashable): boolean {
    if (!(error instanceof CloseoutError)) return false;
    if (error.code === 'closed') return state !== 'running';
    if (error.code === 'store-unavailable') return this.#parts.store.hasHadOutage;
    return error.code === 'not-allowed' || error.code === 'admission-refused';
  }

  /** Has one controller act, until that ends or the controller dies. False if it was refused. `rest` throws any other error. */
  act(nth: number, act: Act): Promise<boolean> {
    const place = this.#place(nth);
    const perform = async (): Promise<boolean> => {
      while (place.next) await place.next;
      const { current } = place;
      this.#busySince = this.#parts.clock.now();
      return Promise.race([current.died, act(current.controller)]).then(
        () => true,
        (error: unknown) => (this.#isRefusal(error, current) ? false : Promise.reject(error)),
      );
    };
    return this.#track(perform());
  }

  /** Waits until no controller has anything left to do. */
  async rest(): Promise<void> {
    const { store, clock, maxSilenceMs } = this.#parts;
    for (;;) {
      while (this.#underWay.size > 0) await Promise.all(this.#underWay);
      if (this.#failure) throw this.#failure.error;
      // A call that failed can leave a driver at work. Only its commits show that it is.
      const [runId] = [...store.runs].find(([, run]) => run.open && isDriven(run)) ?? [];
      if (runId === undefined) return;
      if (clock.now() - store.lastCommitAt > maxSilenceMs)
        return this.#parts.hidden(`a controller holds ${runId}, and does not drive it`);
      await sleep(clock, 10_000);
    }
  }

  /** Has the first controller act, and waits until all is at rest, through any number of crashes. */
  async toRest(act: Act): Promise<boolean> {
    const accepted = await this.act(1, act);
    await this.rest();
    return accepted;
  }

  #replace(place: Place, awayMs: number, recover: Act): Promise<unknown> {
    place.next = sleep(this.#parts.clock, awayMs).then(() => {
      place.current = this.#start(true);
      place.next = undefined;
    });
    return this.act(this.#places.indexOf(place) + 1, recover);
  }

  /** The number of the controller that last wrote to a run, or else 1. */
  writerOf(runId: string | undefined): number {
    const writer = this.#parts.store.runs.get(runId ?? '')?.writer;
    return this.#places.findIndex(({ current }) => current === writer) + 1 || 1;
  }

  /** Kills a controller. The next one resumes every run that is not at rest. */
  crash(nth: number, awayMs: number): void {
    const place = this.#place(nth);
    if (place.next || place.current.state === 'dead') return;
    place.current.kill();
    if (++this.#crashes > maxCrashes) {
      const message = `The controller crashed ${maxCrashes} times without coming to rest.`;
      this.#failure ??= { error: new CloseoutError('bad-request', message) };
      return;
    }
    void this.#replace(place, awayMs, async () => {
      const left = [...this.#parts.store.runs].filter(([, { open, resting }]) => open && !resting);
      for (const [runId] of left) void this.act(nth, (controller) => controller.resume(runId));
    });
  }

  /** Closes a controller. The next one only runs `cleanup`. */
  async shutDown(nth: number, graceMs: number, awayMs: number): Promise<void> {
    const place = this.#place(nth);
    let replaced: Promise<unknown> | undefined;
    await this.act(nth, async (controller) => {
      const { current } = place;
      current.state = 'closing';
      await controller.close({ graceMs });
      if (current.state !== 'closing') return;
      current.state = 'closed';
      replaced = this.#replace(place, awayMs, (next) => this.cleanup(next));
      await this.checkList();
    });
    await replaced;
  }

  /** Runs a cleanup, and checks its verdict. */
  async cleanup(controller: Controller, options?: CleanupOptions): Promise<void> {
    const { store, clock, hidden } = this.#parts;
    const problem = hiddenByCleanup(store, await controller.cleanup(options), options?.runId, clock.now());
    if (problem !== undefined) hidden(problem);
  }

  /** Checks what a controller lists as stuck. By default it is a new one, which has no outage and drives nothing. */
  async checkList(controller?: Controller): Promise<void> {
    const { store, options, hidden } = this.#parts;
    const lister = () => controller ?? createController({ ...options(true), store: store.reliable, clock: this.clock });
    const problem = await hiddenFromList(store, lister);
    if (problem !== undefined) hidden(problem);
  }

  /** Checks what each controller lists as stuck, once all is at rest. */
  async checkLists(): Promise<void> {
    for (const { current } of this.#places) await Promise.race([current.died, this.checkList(current.controller)]);
  }

  killAll(): void {
    for (const started of this.#started) started.kill();
  }
}
