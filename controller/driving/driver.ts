import type { Command, Reply } from '../../events/command.js';
import { CloseoutError } from '../../events/errors.js';
import type { NewEvent, RunEvent } from '../../events/event.js';
import { type Due, isDue } from '../../machines/due.js';
import type { Patience } from '../../machines/handover.js';
import { waitOrLeave } from '../../machines/handover.js';
import { interpret } from '../../machines/interpret.js';
import { cancellation } from '../../machines/operator.js';
import { pending } from '../../machines/pending.js';
import { isAtRest, isClosed, taskProcess } from '../../machines/queries.js';
import type { RunState } from '../../machines/state.js';
import type { RunRecord } from '../../projections/record.js';
import { Call } from '../calls/call.js';
import { Committer } from '../log/committer.js';
import type { Journal } from '../log/journal.js';
import { recordOnLeaving } from '../log/rested.js';
import type { TaskFunction } from '../requests/request.js';
import { RunListeners } from '../runtime/listeners.js';
import type { RunCallbacks } from '../runtime/options.js';
import type { ActiveDriver, Runtime } from '../runtime/runtime.js';
import type { DrivenRun } from '../task/driven-run.js';
import { RunSecrets } from '../task/secrets.js';
import { Dispatcher } from './dispatcher.js';

export interface DriverOptions extends Patience {
  readonly secrets?: RunSecrets;
  readonly task?: TaskFunction | undefined;
  /** Why each resource that this driver must not touch is out of its reach. */
  readonly unreachable?: ReadonlyMap<string, string>;
  /** The run was at rest before, so its alert has been sent. */
  readonly wasResting?: boolean;
}

/** How long a reply may wait to share a commit with the intent of a call that is held at the gate. */
const lingerMs = 100;

/** A host that is a folder may be what fills the store's disk, and a store that fails cannot be asked where it is. */
function namingHost(error: unknown, { context, position }: RunState): unknown {
  const id = context.resources.host?.id;
  const isOutage = error instanceof CloseoutError && error.code === 'store-unavailable';
  if (!isOutage || !id?.startsWith('/') || position.value.host === 'gone') return error;
  return new CloseoutError(error.code, `${error.message} The run's host is ${id}.`, { cause: error });
}

/** Drives one run: step what is due, commit, call, and step the reply. Every decision is the core's. */
export class Driver implements ActiveDriver {
  readonly holding: Promise<void>;
  readonly done: Promise<RunRecord>;
  readonly journal: Journal;
  readonly #runtime: Runtime;
  readonly #options: DriverOptions;
  readonly #listeners: RunListeners;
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
    this.#listeners = new RunListeners(runtime, runId);
    this.#committer = new Committer(journal, runtime.clock, {
      keepsLease: () => this.#phase !== 'stopped',
      committed: (events) => this.#committed(events),
      failed: (error) => this.#fail(namingHost(error, journal.state)),
    });
    const secrets = options.secrets ?? new RunSecrets();
    secrets.spare(request.pin);
    const run: DrivenRun = {
      runtime,
      backend,
      journal,
      secrets,
      unreachable: options.unreachable,
      listeners: this.#listeners,
      task: options.task,
      newCall: (resource) => new Call(runtime.clock, request.params[resource] ?? {}, this.#listeners, secrets),
      commit: async (event) => this.#take(event) && this.#committer.durable(),
    };
    this.#dispatcher = new Dispatcher(run, this.#committer, () => this.advance());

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

  get isLeaving(): boolean {
    return this.#phase !== 'driving';
  }

  follow(callbacks: RunCallbacks): void {
    const { signal, onEvent } = callbacks;
    if (onEvent) {
      for (const event of this.journal.events.slice(0, this.journal.committed))
        this.#runtime.guarded(() => onEvent(event));
    }
    this.#listeners.callbacks.push(callbacks);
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
      const { heldAtGate } = this.#dispatcher;
      if (this.#phase === 'driving') this.#drive();
      else this.#windDown();
      this.#dispatcher.notice();
      this.#committer.schedule(this.#dispatcher.heldAtGate > heldAtGate ? lingerMs : 0);
    } catch (error) {
      this.#fail(error);
    }
  }

  #drive(): void {
    const now = this.journal.clock.now();
    let listed = pending(this.journal.state);
    while (listed.some((due) => isDue(due, now) && this.#begin(due, now))) listed = pending(this.journal.state);

    const waitMs = waitOrLeave(this.journal.state, listed, now, this.#options);
    if (waitMs === 'leave') return this.#halt();
    if (waitMs < Infinity) this.#cancelTimer = this.journal.clock.after(waitMs, () => this.advance());
  }

  /** A driver that is leaving makes no new call. It still closes a run whose last reply has come. */
  #windDown(): void {
    const closing = pending(this.journal.state).find(({ event }) => event.type === 'usage.released');
    if (closing !== undefined) this.#mustAccept(closing.event);
    if (!this.#dispatcher.isBusy) this.#halt();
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
    if (!this.#hasCommitted) this.#listeners.open(this.journal.events.slice(0, this.journal.committed - events.length));
    this.#hasCommitted = true;
    for (const event of events) this.#listeners.event(event);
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
    const { store, leases, drivers, alerts } = this.#runtime;
    await this.#dispatcher.end(this.#failure === undefined && taskProcess(state) !== 'may-run');
    await this.#committer.durable();
    await leases.drop(runId, this.#committer.released);
    drivers.delete(runId);
    this.#listeners.stopped(this.#failure?.error);

    const record = this.#failure
      ? undefined
      : recordOnLeaving(store, runId, events, isAtRest(state) && !isClosed(state));
    const rested = record?.phase === 'needs-reconciliation' && !this.#options.wasResting;
    alerts.stopped(runId, isClosed(state), rested ? record : undefined);
    if (record === undefined) throw this.#failure?.error;
    return record;
  }
}
