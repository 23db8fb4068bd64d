import type { RunEvent } from '../events/event.js';
import type { Turn } from '../fake-backend/live-world.js';
import { chartEventType } from '../machines/position.js';
import { type Clock, sleep } from '../util/clock.js';
import type { OrderAction, OrderStep } from './scenario.js';

/** How long a step waits for its call or its event. */
const patienceMs = 2 * 3_600_000;

function callOf(step: OrderStep): string | undefined {
  return typeof step === 'string' ? step : 'on' in step ? step.on : undefined;
}

/** Plays a scenario's `order`: it holds back each call that a later step names, until that step's turn. */
export class Order {
  readonly #left: OrderStep[];
  readonly #clock: Clock;
  readonly #replyMs: number;
  readonly #held: { readonly on: string; readonly release: (turn: Turn) => void }[] = [];
  /** The first run's events, from after the last one that was waited for. */
  readonly #events: string[] = [];
  #firstRun: string | undefined;
  #changed = new AbortController();

  /** `replyMs` is the longest that a reply takes on its way back. */
  constructor(steps: readonly OrderStep[], clock: Clock, replyMs: number) {
    this.#left = [...steps];
    this.#clock = clock;
    this.#replyMs = replyMs;
  }

  /** Undefined if the call need not wait. */
  turnOf(on: string): Promise<Turn> | undefined {
    if (!this.#left.some((step) => callOf(step) === on)) return undefined;
    this.#changed.abort();
    return new Promise((release) => this.#held.push({ on, release }));
  }

  committed(event: RunEvent): void {
    this.#firstRun ??= event.runId;
    if (this.#left.length === 0 || event.runId !== this.#firstRun) return;
    this.#events.push(chartEventType(event));
    this.#changed.abort();
  }

  /** The index that `find` gives, once it finds something. It is -1 if that takes too long. */
  async #when(find: () => number): Promise<number> {
    const until = this.#clock.now() + patienceMs;
    while (find() < 0 && this.#clock.now() < until) {
      this.#changed = new AbortController();
      await sleep(this.#clock, until - this.#clock.now(), this.#changed.signal);
    }
    return find();
  }

  /** Drops the steps that are done, and lets every call go that no other step names. */
  #drop(count: number): void {
    this.#left.splice(0, count);
    for (const call of this.#held.splice(0)) {
      if (this.#left.some((step) => callOf(step) === call.on)) this.#held.push(call);
      else call.release({});
    }
  }

  /** Plays one step, and says why if it cannot. */
  async #take(step: OrderStep, act: (action: OrderAction) => void): Promise<string | undefined> {
    if (typeof step === 'string' || 'on' in step) {
      // An earlier call of the same name is likely one that its caller has given up.
      const index = await this.#when(() => this.#held.findLastIndex(({ on }) => on === callOf(step)));
      if (index < 0) return `${callOf(step)} was never called`;
      this.#held.splice(index, 1)[0]?.release({ denied: typeof step !== 'string' && step.denied });
      this.#drop(1);
      return void (await sleep(this.#clock, this.#replyMs + 1));
    }
    if ('until' in step) {
      const index = await this.#when(() => this.#events.indexOf(step.until));
      if (index < 0) return `${step.until} was never logged`;
      this.#events.splice(0, index + 1);
    } else {
      if (step.do !== 'wait') act(step);
      await sleep(this.#clock, step.do === 'wait' ? step.ms : 1);
    }
    return void this.#drop(1);
  }

  /** Gives the step that could not be played, as a mismatch. `act` starts an action, and does not wait for it. */
  async play(act: (action: OrderAction) => void): Promise<string[]> {
    for (const [index, step] of [...this.#left].entries()) {
      const problem = await this.#take(step, act);
      if (problem === undefined) continue;
      this.#drop(Infinity);
      return [`order[${index}]: ${problem}`];
    }
    return [];
  }
}
