import { type Command, changesWorld, type Failure, isHostCall, type Reply } from '../../events/command.js';
import { plannedOf } from '../../events/request.js';
import { isWanted, waitsForOutput } from '../../machines/queries.js';
import { type Identified, isStillFresh } from '../../machines/resource/instance.js';
import { staleCreate } from '../../machines/resource/pending.js';
import type { Call } from '../calls/call.js';
import { callResource } from '../calls/resource-calls.js';
import type { Pass, ScopeGate, Waiter } from '../calls/scope-gate.js';
import { isScopeWide } from '../calls/scope-gate.js';
import type { Committer } from '../log/committer.js';
import type { DrivenRun } from '../task/driven-run.js';
import { providerOf } from '../task/driven-run.js';
import { learnSecrets, loggedFailure } from '../task/gather-secrets.js';
import { callHost } from '../task/host-calls.js';
import { OutputPump } from '../task/output-pump.js';

/** Calls that last as long as the task does. They hold no place at the gate, and a driver can leave them behind. */
function isWait({ call }: Command): boolean {
  return call === 'execute' || call === 'report';
}

const free: Pass = (_, goOn) => goOn?.();

/** Carries one run's commands through the gate to the backend, each after its intent, and brings the replies back. */
export class Dispatcher {
  /** How many times the gate has told a call to wait. */
  heldAtGate = 0;
  readonly #run: DrivenRun;
  readonly #committer: Committer;
  readonly #calls = new Map<Command, Call>();
  readonly #waiters = new Map<string, { readonly gate: ScopeGate; readonly waiter: Waiter; shared?: Failure }>();
  /** For each resource whose last call asked which instance answers, when that was. */
  readonly #identified = new Map<string, Identified>();
  readonly #retry: () => void;
  readonly #output: OutputPump;
  /** An earlier driver may have learnt secrets that this one has yet to. */
  readonly #isResumed: boolean;
  /** Settles once the driver's first commit has. Until then the run may belong to someone else. */
  #holding = Promise.resolve(false);

  constructor(run: DrivenRun, committer: Committer, retry: () => void) {
    this.#run = run;
    this.#committer = committer;
    this.#retry = retry;
    this.#isResumed = run.journal.committed > 0;
    this.#output = new OutputPump(run);
  }

  /** Whether a call is out that is worth waiting for before the driver leaves. */
  get isBusy(): boolean {
    return [...this.#calls.keys()].some((command) => !isWait(command));
  }

  begin(holding: Promise<boolean>): void {
    this.#holding = holding;
  }

  followOutput(): void {
    this.#output.start(this.#holding);
  }

  #scopeOf({ resource }: Command): string {
    return plannedOf(this.#run.journal.state.plan, resource).scope;
  }

  /** Asks the scope's gate before the intent is logged, so that waiting there uses no try and ages no intent. */
  admit(command: Command): Pass | Failure | undefined {
    if (isWait(command)) return free;
    if (this.#run.journal.state.plan.request.session) this.followOutput();
    if (waitsForOutput(this.#run.journal.state, command) && !this.#output.isDrained(this.#retry)) return undefined;
    const waiting = this.#waiters.get(command.region);
    if (waiting?.shared) {
      const { shared } = waiting;
      waiting.shared = undefined;
      return this.#masked(shared);
    }
    const gate = waiting?.gate ?? this.#run.runtime.gate(this.#scopeOf(command));
    const waiter: Waiter =
      waiting?.waiter ??
      ((shared) => {
        const entry = this.#waiters.get(command.region);
        if (entry) entry.shared = shared;
        this.#retry();
        if (entry) entry.shared = undefined;
      });
    const answer = gate.enter(this.#run.journal.runId, command.call, waiter);
    if (answer === undefined) {
      this.#waiters.set(command.region, { gate, waiter });
      this.heldAtGate++;
    }
    if (answer === undefined || typeof answer !== 'function') this.#failing(command);
    return typeof answer === 'object' ? this.#masked(answer) : answer;
  }

  /** The gate passes on another run's failure, in which only that run's secrets are masked. */
  #masked(failure: Failure): Failure {
    return { ...failure, message: this.#run.secrets.mask(failure.message) };
  }

  #failing(command: Command): void {
    this.#run.runtime.alerts.failing(this.#scopeOf(command), this.#run.journal.runId);
  }

  /** Makes a call whose event has been stepped. No reply comes if that event could not be committed. */
  async send(command: Command, pass: Pass, replied: (reply: Reply) => void): Promise<void> {
    const call = this.#run.newCall(command.resource);
    this.#calls.set(command, call);
    const { clock, leases } = this.#run.runtime;
    const loggedAt = clock.now();
    let reply: Reply | undefined;
    let scopeFailure: Failure | undefined;
    if (await (changesWorld(command.call) ? this.#committer.durable() : this.#holding)) {
      if (command.call === 'execute') this.#output.taskSent(this.#holding);
      const ended = this.#run.listeners.call(command, this.#scopeOf(command));
      try {
        // A resource that is about to be deleted cannot be asked for its secrets afterwards.
        if (this.#isResumed || command.call === 'delete') await learnSecrets(this.#run, { again: false });
        const stale = staleCreate(command, clock.now() - loggedAt, leases.lease.ttlMs);
        reply = stale ? { kind: 'failed', error: stale } : await this.#perform(command, call, replied);
      } catch (error) {
        reply = { kind: 'failed', error: await loggedFailure(this.#run, error) };
        if (isScopeWide(error, isHostCall(command))) scopeFailure = reply.error;
        this.#failing(command);
      }
      ended?.(reply);
    }
    this.#calls.delete(command);
    pass(scopeFailure, () => reply && replied(reply));
  }

  async #perform(command: Command, call: Call, replied: (reply: Reply) => void): Promise<Reply> {
    const run = this.#run;
    if (isHostCall(command)) return callHost(run, command, call, replied);
    const { resource } = command;
    const { clock } = run.runtime;
    const [sentAt, identified] = [clock.now(), this.#identified.get(resource)];
    this.#identified.delete(resource);
    const isJustIdentified = identified !== undefined && isStillFresh(identified, sentAt);
    const reply = await callResource(providerOf(run, resource), command, call, isJustIdentified);
    if (reply.kind === 'identified') this.#identified.set(resource, { askedAt: sentAt, answeredAt: clock.now() });
    return reply;
  }

  /** Tells calls in flight, and the output, what the run's state now means for them. */
  notice(): void {
    const { state } = this.#run.journal;
    for (const [{ region }, call] of this.#calls) if (!isWanted(state, region)) call.markUnwanted();
    this.#output.notice();
  }

  /** Lets go of everything. With `drain`, the rest of the task's output is copied first. */
  async end(drain: boolean): Promise<void> {
    for (const call of this.#calls.values()) call.abandon('the driver stopped');
    for (const { gate, waiter } of this.#waiters.values()) gate.forget(waiter);
    await (drain ? this.#output.drain() : this.#output.stop());
  }
}
