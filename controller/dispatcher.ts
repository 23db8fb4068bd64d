import { type Command, changesWorld, type Failure, type Reply } from '../events/command.js';
import { ProviderError } from '../events/errors.js';
import { plannedOf } from '../machines/ledger.js';
import { isSaved, isWanted } from '../machines/standing.js';
import type { Audience } from './audience.js';
import type { Committer } from './committer.js';
import { OutputDuty } from './output-duty.js';
import { perform, type RunContext } from './perform.js';
import type { Pass, ScopeGate, Waiter } from './scope-gate.js';
import { type Call, failureOf, isProviderError } from './timed-call.js';

/** Calls that last as long as the task does. They hold no place at the gate, and a driver can leave them behind. */
function isWait({ call }: Command): boolean {
  return call === 'execute' || call === 'report';
}

const free: Pass = () => {};

/** Whether a failure may be the whole scope's. One host's broken connection is not. */
function isScopeWide({ region, resource }: Command, error: unknown): boolean {
  if (!isProviderError(error)) return region === resource;
  return !error.resourceOnly && (error.kind === 'try-later' || (error.kind === 'unknown' && region === resource));
}

/** Carries one run's commands through the gate to the backend, each after its intent, and brings the replies back. */
export class Dispatcher {
  readonly #run: RunContext;
  readonly #committer: Committer;
  readonly #audience: Audience;
  readonly #calls = new Map<Command, Call>();
  readonly #waiters = new Map<string, { readonly gate: ScopeGate; readonly waiter: Waiter; shared?: Failure }>();
  readonly #retry: () => void;
  readonly #output: OutputDuty;
  /** Settles once the driver's first commit has. Until then the run may belong to someone else. */
  #holding = Promise.resolve(false);

  constructor(run: RunContext, committer: Committer, audience: Audience, retry: () => void) {
    this.#run = run;
    this.#committer = committer;
    this.#audience = audience;
    this.#retry = retry;
    this.#output = new OutputDuty(run, audience);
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
    // The host has the only copy of the output too, so its teardown waits for the rest.
    if (command.region === 'host' && isSaved(this.#run.journal.state) && !this.#output.isDrained(this.#retry))
      return undefined;
    const waiting = this.#waiters.get(command.region);
    if (waiting?.shared) {
      const { shared } = waiting;
      waiting.shared = undefined;
      return shared;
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
    if (answer === undefined) this.#waiters.set(command.region, { gate, waiter });
    if (answer === undefined || typeof answer !== 'function') this.#struggling(command);
    return answer;
  }

  #struggling(command: Command): void {
    this.#run.runtime.alerts.struggling(this.#scopeOf(command), this.#run.journal.runId);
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
      const ended = this.#audience.call(command, this.#scopeOf(command));
      try {
        // After a long pause another driver may have searched, found nothing and closed the run.
        if (
          (command.call === 'create' || command.call === 'change') &&
          clock.now() - loggedAt > leases.lease.ttlMs / 2
        ) {
          throw new ProviderError('try-later', 'not sent: the controller was held up too long after its intent', {
            resourceOnly: true,
          });
        }
        reply = await perform(this.#run, command, call);
      } catch (error) {
        reply = { kind: 'failed', error: failureOf(error, (text) => this.#run.vault.redact(text)) };
        if (isScopeWide(command, error)) scopeFailure = reply.error;
        this.#struggling(command);
      }
      ended?.(reply);
    }
    this.#calls.delete(command);
    pass(scopeFailure);
    if (reply !== undefined) replied(reply);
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
    await this.#output.end(drain);
  }
}
