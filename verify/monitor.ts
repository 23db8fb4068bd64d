import { hash } from 'node:crypto';
import type { CallName } from '../events/command.js';
import { CloseoutError } from '../events/errors.js';
import type { RunEvent } from '../events/event.js';
import type { Arrival, LiveWorld } from '../fake-backend/live-world.js';
import type { FakeFile } from '../fake-backend/provider-state.js';
import { sizeOf } from '../fake-backend/world-host.js';
import type { RunState } from '../machines/state.js';
import { initialState } from '../machines/state.js';
import { step } from '../machines/step.js';
import { assembleRecord, type Facts, factsProjection } from '../projections/completion.js';
import { advance } from '../projections/projection.js';
import type { RunRecord } from '../projections/record.js';
import { readingsOf } from './checks/readings.js';
import { type Invariant, intents } from './invariants.js';
import type { Moment } from './moment.js';
import type { FunctionTruth } from './truth.js';
import { cutsOff, truthOf } from './truth.js';

/** An invariant that did not hold. */
export interface Violation {
  readonly invariant: string;
  readonly message: string;
}

const maxEvents = 20_000;

function digestOf(file: FakeFile): string {
  return hash('sha256', typeof file === 'string' ? file : Buffer.alloc(sizeOf(file)));
}

interface Watched {
  state: RunState;
  facts: Facts;
  record: RunRecord;
  readonly log: RunEvent[];
  /** Set once the task is sent. */
  waitEndsAt: number;
  cutOff: boolean;
  died: boolean;
  outlived: boolean;
  /** For each call such as `host.create`: intents committed, less calls that have gone out. */
  readonly credit: Map<string, number>;
}

/** Checks the invariants on a real controller, at each event that is committed and each call that goes out. */
export class Monitor {
  readonly #found = new Map<string, Violation>();
  readonly #runs = new Map<string, Watched>();
  readonly #functions = new Map<string, FunctionTruth>();
  readonly #live: LiveWorld;
  readonly #invariants: readonly Invariant[];

  constructor(live: LiveWorld, invariants: readonly Invariant[]) {
    this.#live = live;
    this.#invariants = invariants;
    live.onSend = (arrival) => this.#sent(arrival);
  }

  /** The first violation of each invariant. */
  get violations(): Violation[] {
    return [...this.#found.values()];
  }

  report(invariant: string, message: string): void {
    if (!this.#found.has(invariant)) this.#found.set(invariant, { invariant, message });
  }

  /** Notes how a run's task function really ended. */
  functionEnded(runId: string, ending: FunctionTruth): void {
    this.#functions.set(runId, ending);
  }

  committed(event: RunEvent): void {
    if (event.type === 'run.requested') {
      const facts = factsProjection.initial(event.data);
      const record = assembleRecord(event.data, facts, event.at, event.at);
      this.#runs.set(event.runId, {
        state: initialState(event.data),
        facts,
        record,
        log: [],
        waitEndsAt: Infinity,
        cutOff: false,
        died: false,
        outlived: false,
        credit: new Map(),
      });
    }
    const run = this.#runs.get(event.runId);
    if (run === undefined) return;
    if (event.seq > maxEvents)
      throw new CloseoutError('bad-request', `${event.runId} does not come to rest within ${maxEvents} events.`);
    const { plan } = run.state;
    const stepped = step(run.state, event, Date.parse(event.at));
    if (stepped === null)
      return this.report('projections-agree', `the log holds ${event.type}, which the chart refuses`);

    const before = run.record;
    run.log.push(event);
    if (event.type === 'task.executeSent') run.waitEndsAt = Date.parse(event.at) + plan.request.deadlineMs + 30_000;
    run.outlived ||= event.type === 'task.interrupted';
    run.cutOff ||= run.waitEndsAt < Infinity && cutsOff(event);
    run.died ||= run.waitEndsAt < Infinity && event.type === 'run.resumed';
    run.state = stepped.state;
    run.facts = advance(factsProjection, run.facts, [event], plan);
    run.record = assembleRecord(plan, run.facts, before.requestedAt, event.at);
    if ('call' in event.data && intents[event.data.call]?.includes(event.type)) {
      const call = `${'name' in event.data ? event.data.name : 'host'}.${event.data.call}`;
      run.credit.set(call, (run.credit.get(call) ?? 0) + 1);
    }
    this.#check(run, { before, event });
  }

  #sent({ resource, call, runId }: Arrival): void {
    const run = this.#runs.get(runId ?? '');
    // What is deleted once a run is closed is the sweep's doing, and its intent is in the sweep's own stream.
    if (intents[call] === undefined || run?.record.usage.reservation.status === 'released') return;
    if (run === undefined) return this.report('intent-first', `${resource}.${call} went out before its run was logged`);
    const credit = run.credit.get(`${resource}.${call}`) ?? 0;
    run.credit.set(`${resource}.${call}`, credit - 1);
    this.#check(run, { before: run.record, effect: { resource, call: call as CallName, intentCommitted: credit > 0 } });
  }

  /** Checks every run against the world as it is now, which time alone may have changed. */
  checkAll(): void {
    for (const run of this.#runs.values()) this.#check(run, { before: run.record });
  }

  #check(
    { state, record, log, waitEndsAt, cutOff, died, outlived }: Watched,
    { before, event, effect }: Pick<Moment, 'before' | 'event' | 'effect'>,
  ): void {
    const now = this.#live.clock.now();
    const ended = outlived ? 'outlived' : (this.#functions.get(record.runId) ?? null);
    const truth = truthOf(this.#live.world, state.plan, now, {
      waitEndsAt,
      function: ended,
      cutOff,
      died,
      garbled: this.#live.garbledReports.has(record.runId),
    });
    const expired = now >= state.plan.expiresAt;
    const moment = { state, record, before, event, effect, truth, readings: readingsOf(state), log, digestOf, expired };
    for (const invariant of this.#invariants) {
      const message = invariant.check(moment);
      if (message !== undefined) this.report(invariant.name, message);
    }
  }
}
