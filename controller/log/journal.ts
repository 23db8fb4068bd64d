import { CloseoutError } from '../../events/errors.js';
import type { NewEvent, RunEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { scheduleOf } from '../../machines/activity.js';
import { unconfirmedScopes } from '../../machines/queries.js';
import type { RunState } from '../../machines/state.js';
import { step } from '../../machines/step.js';
import { configFlag } from '../../projections/next-steps.js';
import { folded } from '../../projections/projection.js';
import { reservationMicros, usageProjection, usageRecord } from '../../projections/usage.js';
import { seal } from '../../stores/codec.js';
import type { Admission, Append, AppendResult, Entry, Summary } from '../../stores/store.js';
import { backoffMs } from '../../util/backoff.js';
import type { Clock } from '../../util/clock.js';
import { sleep } from '../../util/clock.js';
import { steadyClock } from '../../util/steady-clock.js';
import type { ControllerOptions } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { findRun, readRecord } from './history.js';
import { reworded } from './reword.js';

/** A driver rides out a short outage of the store, since what it holds in memory cannot be resumed. */
const storeRetries = { tries: 4, firstMs: 250, factor: 4, maxMs: 5000 };

let latest = { now: Number.NaN, iso: '' };

/** Most events share their millisecond with the one before, and formatting costs as much as hashing. */
function isoOf(now: number): string {
  if (latest.now !== now) latest = { now, iso: new Date(now).toISOString() };
  return latest.iso;
}

/** One run's state and log, as its only writer sees them. Events are stepped at once, and committed in batches. */
export class Journal {
  state: RunState;
  /** Every event, committed or not. */
  readonly events: RunEvent[];
  /** How many of the events are durable. */
  committed: number;
  /** How many bytes of output were kept, once all of it is copied. */
  outputBytes: number | undefined;
  readonly runId: string;
  /** The run's own clock, which never runs backwards. */
  readonly clock: Clock;
  readonly #runtime: Runtime;
  #unsaved: Entry[] = [];
  #hasWritten = false;

  constructor(runtime: Runtime, state: RunState, events: RunEvent[]) {
    this.#runtime = runtime;
    this.state = state;
    this.events = events;
    this.committed = events.length;
    this.clock = steadyClock(runtime.clock, state.context.now);
    this.runId = state.plan.labels.run;
  }

  get isDirty(): boolean {
    return this.#unsaved.length > 0;
  }

  /** Steps an event and queues it for the next commit. False if the chart refuses it. */
  accept(event: NewEvent, now: number = this.clock.now()): boolean {
    const stepped = step(this.state, event, now);
    if (stepped === null) return false;
    const { type, data } = reworded(event, this.events);
    const at = isoOf(now);
    const sealed = seal<RunEvent>(this.runId, this.events.at(-1), { at, type, data, transitions: stepped.transitions });
    this.state = stepped.state;
    this.events.push(sealed.event);
    this.#unsaved.push(sealed.entry);
    return true;
  }

  /** Commits what is queued, keeping the lease or giving it up. Only one commit may be under way. */
  async commit(keepLease: boolean): Promise<void> {
    const entries = this.#unsaved;
    this.#unsaved = [];
    const append: Append = {
      stream: this.runId,
      entries,
      summary: this.#summary(keepLease),
      lease: keepLease ? this.#runtime.leases.lease : null,
      ...(this.committed === 0 && { admission: admissionFor(this.state.plan, this.#runtime.options) }),
    };
    const result = await this.#append(append);
    if (result.status !== 'committed') throw await refusal(result, this.state.plan, this.#runtime);
    this.committed += entries.length;
    this.#hasWritten = true;
  }

  async #append(append: Append, tries = 0): Promise<AppendResult> {
    const { store, clock } = this.#runtime;
    try {
      const result = await store.append(append);
      if (result.status !== 'conflict' || tries === 0) return result;
      // The commit whose answer was lost may be the very thing that this one conflicts with.
      const isOurs = (await store.head(append.stream))?.hash === append.entries.at(-1)?.hash;
      return isOurs ? { status: 'committed' } : result;
    } catch (error) {
      const isPassing = error instanceof CloseoutError && error.code === 'store-unavailable';
      if (!isPassing || !this.#hasWritten || tries === storeRetries.tries) throw error;
      await sleep(clock, backoffMs(storeRetries, tries));
      return this.#append(append, tries + 1);
    }
  }

  #summary(driven: boolean): Summary {
    const { state } = this;
    const { plan } = state;
    const now = this.clock.now();
    const { open, resting, dueAt, queuedUntil, parkedUntil } = scheduleOf(state, now, driven);
    // A worker compares `dueAt` with the wall clock, which is behind the run's own after it has been set back.
    const aheadMs = now - this.#runtime.clock.now();
    return {
      backend: plan.request.backend,
      open,
      resting,
      dueAt: dueAt && dueAt - Math.max(0, aheadMs),
      queuedUntil,
      ...(parkedUntil !== undefined && { parkedUntil: parkedUntil - Math.max(0, aheadMs) }),
      ...(this.outputBytes !== undefined && { outputBytes: this.outputBytes }),
      unconfirmedScopes: unconfirmedScopes(state),
      committedMicros: open
        ? reservationMicros(plan)
        : usageRecord(plan, folded(usageProjection, this.events, plan)).committedMicros,
    };
  }
}

function admissionFor({ inventory }: Plan, options: ControllerOptions): Admission {
  const maxUnconfirmed = options.maxUnconfirmedCreates ?? 0;
  return {
    scopes: [...new Set(inventory.map(({ scope }) => scope))],
    maxUnconfirmed: maxUnconfirmed === Infinity ? null : maxUnconfirmed,
    budgetMicros: options.budgetMicros ?? null,
  };
}

/** The error for an append that the store declined. */
async function refusal(
  result: Exclude<AppendResult, { status: 'committed' }>,
  plan: Plan,
  { store, options: { budgetMicros } }: Runtime,
): Promise<CloseoutError> {
  switch (result.status) {
    case 'conflict':
      return new CloseoutError('conflict', `Another driver has taken over run ${plan.labels.run}.`);
    case 'unconfirmed-create': {
      const [first = ''] = result.runIds;
      const record = await findRun(store, first)
        .then((head) => readRecord(store, head))
        .catch(() => undefined);
      const notBefore = record?.next.find((step) => step.do === 'resolve-attempt')?.notBefore;
      const run = first + configFlag(plan);
      return new CloseoutError(
        'admission-refused',
        `Run ${first} has an unconfirmed create in ${result.scope}, so new runs there are refused. ` +
          `Search again with "closeout cleanup ${run}", or retire the create once it cannot land` +
          `${notBefore ? `, from ${notBefore},` : ''} with "closeout cleanup --resolve-attempt ${run}". ` +
          "To admit runs meanwhile, raise the controller's or the config's maxUnconfirmedCreates. " +
          'A provider that states createWindowMs or idempotentCreate has such a create settled sooner.',
      );
    }
    case 'over-budget':
      return new CloseoutError(
        'admission-refused',
        `The run would reserve ${reservationMicros(plan)} micros, which the budget of ${budgetMicros} cannot cover. ` +
          'See "closeout usage", and close open runs, reconcile bills or raise the budget.',
      );
  }
}
