import type { Command, Reply } from '../events/command.js';
import type { NewEvent, RunEvent } from '../events/event.js';
import { type Due, isDue } from '../machines/due.js';
import { interpret } from '../machines/interpret.js';
import { cancellation } from '../machines/operator.js';
import { pending } from '../machines/pending.js';
import { awaitsReply, canChangeDriver, isClosed, taskProcess } from '../machines/standing.js';
import { recordOf } from '../projections/completion.js';
import type { RunRecord } from '../projections/record.js';
import { Audience } from './audience.js';
import { Committer } from './committer.js';
import { Dispatcher } from './dispatcher.js';
import type { Journal } from './journal.js';
import type { Following } from './options.js';
import type { RunContext } from './perform.js';
import type { TaskFunction } from './request.js';
import type { Runtime } from './runtime.js';
import { Call } from './timed-call.js';
import { Vault } from './vault.js';

export interface DriverOptions {
  readonly vault?: Vault;
  readonly task?: TaskFunction | undefined;
  /** Give the run up, for a later driver, rather than wait longer than this for its next step. */
  readonly maxWaitMs?: number | undefined;
  /** Give the run up on finding its task still running. */
  readonly leavesRunningTask?: boolean;
  /** The run was at rest before, so its alert has been sent. */
  readonly wasResting?: boolean;
}

/** Drives one run: step what is due, commit, call, and step the reply. Every decision is the core's. */
export class Driver {
  /** Resolves once the first commit has made this driver the run's writer, and rejects if it could not. */
  readonly holding: Promise<void>;
  /** The record, once the run is closed, at rest or given up. */
  readonly done: Promise<RunRecord>;
  readonly journal: Journal;
  readonly #runtime: Runtime;
  readonly #options: DriverOptions;
  readonly #audience: Audience;
  readonly #committer: Committer;
  readonly #dispatcher: Dispatcher;
  #phase: 'driving' | 'leaving' | 'stopped' = 'driving';
  #failure: { readonly error: unknown } | undefined;
  #cancelTimer: (() => void) | undefined;
  #stop: () => void = () => {};
  #hasCommitted = false;

  /** The journal must hold an event that is not yet committed: `run.requested` or `run.resumed`. */
  constructor(runtime: Runtime, journal: Journal, options: DriverOptions) {
    const { runId, state } = journal;
    const { request } = state.plan;
    const backend = runtime.backend(request.backend, state.plan);
    this.#runtime = runtime;
    this.journal = journal;
    this.#options = options;
    this.#audience = new Audience(runtime, runId);
    this.#committer = new Committer(journal, runtime.clock, {
      keepsLease: () => this.#phase !== 'stopped',
      committed: (events) => this.#committed(events),
      failed: (error) => this.#fail(error),
    });
    const run: RunContext = {
      runtime,
      backend,
      journal,
      vault: options.vault ?? new Vault(),
      task: options.task,
      newCall: (resource) => new Call(runtime.clock, request.params[resource] ?? {}, this.#audience),
      commit: async (event) => this.#take(event) && this.#committer.durable(),
    };
    this.#dispatcher = new Dispatcher(run, this.#committer, this.#audience, () => this.advance());

    const held = this.#committer.durable();
    this.holding = held.then((durable) => (durable ? undefined : Promise.reject(this.#failure?.error)));
    this.done = new Promise<void>((resolve) => {
      this.#stop = resolve;
    }).then(() => this.#finish());
    // A failure reaches the caller through whichever of the two it awaits.
    for (const promise of [this.holding, this.done]) promise.catch(() => {});
    this.#dispatcher.begin(held);
    runtime.drivers.set(runId, this);
    runtime.leases.hold(runId, () => this.cancel());
  }

  follow(following: Following): void {
    const { signal, onEvent } = following;
    for (const event of this.journal.events.slice(0, this.journal.committed))
      this.#runtime.guarded(() => onEvent?.(event));
    this.#audience.followers.push(following);
    if (this.#phase !== 'stopped') this.#dispatcher.followOutput();
    if (signal === undefined) return;
    if (signal.aborted) return this.cancel();
    const cancel = (): void => this.cancel();
    const forget = (): void => signal.removeEventListener('abort', cancel);
    signal.addEventListener('abort', cancel);
    this.done.then(forget, forget);
  }

  cancel(): void {
    const event = cancellation(this.journal.state);
    if (event !== undefined) this.#take(event);
  }

  /** Starts nothing new, gives calls in flight this long to answer, and leaves the run to another driver. */
  leave(withinMs: number): void {
    if (this.#phase === 'driving') this.#phase = 'leaving';
    const cancel = this.#runtime.clock.after(withinMs, () => {
      this.#halt();
      void this.#dispatcher.end(false);
    });
    this.done.then(cancel, cancel);
    this.advance();
  }

  #take(event: NewEvent): boolean {
    if (this.#phase === 'stopped' || !this.journal.accept(event)) return false;
    this.advance();
    return true;
  }

  #mustAccept(event: NewEvent, now?: number): void {
    if (this.journal.accept(event, now)) return;
    throw new Error(`The chart refused ${event.type} in ${JSON.stringify(this.journal.state.position.value)}.`);
  }

  #replied(command: Command, reply: Reply): void {
    if (this.#phase === 'stopped') return;
    this.#mustAccept(interpret(this.journal.state, command, reply));
    this.advance();
  }

  /** Does everything that is due now, and then waits or stops. */
  advance(): void {
    if (this.#phase === 'stopped') return;
    this.#cancelTimer?.();
    try {
      if (this.#phase === 'driving') this.#drive();
      else if (!this.#dispatcher.isBusy) this.#halt();
      this.#dispatcher.notice();
      this.#committer.schedule();
    } catch (error) {
      this.#fail(error);
    }
  }

  #drive(): void {
    const now = this.journal.now();
    let listed = pending(this.journal.state);
    while (listed.some((due) => isDue(due, now) && this.#begin(due, now))) listed = pending(this.journal.state);

    const { state } = this.journal;
    if (listed.length === 0 && !awaitsReply(state)) return this.#halt();
    const waitMs = Math.min(...listed.map(({ at }) => (at > now ? at - now : Infinity)));
    const { maxWaitMs = Infinity, leavesRunningTask } = this.#options;
    if (taskProcess(state) === 'may-run') {
      if (leavesRunningTask && state.ledger.task.seenRunning && canChangeDriver(state)) return this.#halt();
    } else if (waitMs > maxWaitMs && canChangeDriver(state) && !listed.some((due) => isDue(due, now))) {
      return this.#halt();
    }
    if (waitMs < Infinity) this.#cancelTimer = this.#runtime.clock.after(waitMs, () => this.advance());
  }

  /** False if the call has to wait at its scope's gate. */
  #begin({ event, command }: Due, now: number): boolean {
    const admitted = command && this.#dispatcher.admit(command);
    if (command && admitted === undefined) return false;
    this.#mustAccept(event, now);
    if (command === undefined || admitted === undefined) return true;
    if (typeof admitted === 'function') {
      this.#dispatcher
        .send(command, admitted, (reply) => this.#replied(command, reply))
        .catch((error) => this.#fail(error));
    } else {
      this.#mustAccept(interpret(this.journal.state, command, { kind: 'failed', error: admitted }), now);
    }
    return true;
  }

  #committed(events: readonly RunEvent[]): void {
    if (!this.#hasCommitted) this.#audience.open(this.journal.events.slice(0, this.journal.committed - events.length));
    this.#hasCommitted = true;
    for (const event of events) this.#audience.event(event);
  }

  #fail(error: unknown): void {
    this.#failure ??= { error };
    this.#halt();
  }

  #halt(): void {
    this.#phase = 'stopped';
    this.#cancelTimer?.();
    this.#stop();
  }

  async #finish(): Promise<RunRecord> {
    const { runId, state, events } = this.journal;
    const { leases, drivers, alerts } = this.#runtime;
    await this.#dispatcher.end(this.#failure === undefined && taskProcess(state) !== 'may-run');
    await this.#committer.durable();
    await leases.drop(runId, this.#committer.released);
    drivers.delete(runId);
    this.#audience.stopped(this.#failure?.error);

    const record = this.#failure ? undefined : recordOf(events);
    const rested = record?.phase === 'needs-reconciliation' && !this.#options.wasResting;
    alerts.stopped(runId, isClosed(state), rested ? record : undefined);
    if (record === undefined) throw this.#failure?.error;
    return record;
  }
}
