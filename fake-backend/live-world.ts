import type { CallContext } from '../backends/provider.js';
import type { Reply } from '../events/command.js';
import { ProviderError } from '../events/errors.js';
import { type Clock, sleep } from '../util/clock.js';
import { type Fault, FaultScript, type ScriptedFault, sessionCalls, transportOf } from './faults.js';
import {
  emptyProviderState,
  type FakeProvider,
  type FakeProviderState,
  type FakeResource,
  targetOf,
  type World,
  type WorldCall,
} from './provider-state.js';
import { answer, settled } from './world.js';

/** A call at the moment it reaches the fake world. */
export interface Arrival {
  readonly resource: string;
  readonly call: WorldCall['call'];
  /** The run whose resource it is about, if any. */
  readonly runId: string | undefined;
  readonly fault: Fault | undefined;
}

/** How a call that was held back goes on. `denied`: it takes effect, and the provider says that it did not. */
export interface Turn {
  readonly denied?: boolean | undefined;
}

function denial({ call }: WorldCall): Reply {
  if (call === 'execute' || call === 'report') return { kind: 'report', report: { state: 'not-started' } };
  return { kind: 'failed', error: { kind: 'refused', message: '403 forbidden' } };
}

export interface LiveWorldOptions {
  readonly clock: Clock;
  readonly providers: Readonly<Record<string, FakeProvider>>;
  readonly faults: readonly ScriptedFault[];
  readonly latenciesMs: readonly number[];
  readonly onCall: ((arrival: Arrival) => void) | undefined;
}

/** Throws a failed reply as an adapter would. */
function unwrap<Kind extends Reply['kind']>(reply: Reply, fault?: Fault): Extract<Reply, { kind: Kind }> {
  if (reply.kind !== 'failed') return reply as Extract<Reply, { kind: Kind }>;
  const { kind, message, retryAfterMs } = reply.error;
  throw new ProviderError(kind, message, { retryAfterMs, resourceOnly: fault?.fault === 'busy' });
}

function runOf({ created }: FakeProviderState, call: WorldCall): string | undefined {
  if ('intent' in call) return call.intent.labels.run;
  if (call.call === 'identify') return undefined;
  return 'labels' in call ? call.labels.run : created.find(({ id }) => id === call.id)?.labels.run;
}

/** The pure fake world behind async calls, with latencies and scripted faults, on a clock. */
export class LiveWorld {
  readonly script: FaultScript;
  readonly clock: Clock;
  /** Called as each call leaves the controller, before any time has passed. */
  onSend: ((arrival: Arrival) => void) | undefined;
  /** Holds a call, such as `host.create`, back as it arrives, if it gives a promise. */
  turnOf: ((on: string) => Promise<Turn> | undefined) | undefined;
  /** The calls, by their context, that another instance answered. It also answers their question of which it is. */
  readonly misdirected = new WeakSet<CallContext>();
  /** The controllers' clock is not always the true one, so the times in a log may not be true either. */
  clockJumps = false;
  /** The runs whose host gave nonsense in place of a report. */
  readonly garbledReports = new Set<string>();
  readonly #options: LiveWorldOptions;
  readonly #states: Record<string, FakeProviderState>;
  readonly #watchers = new Set<() => void>();
  #legs = 0;

  constructor(options: LiveWorldOptions) {
    this.#options = options;
    this.clock = options.clock;
    this.script = new FaultScript(options.faults);
    this.#states = Object.fromEntries(
      Object.entries(options.providers).map(([name, traits]) => [name, emptyProviderState(name, traits)]),
    );
  }

  provider(resource: string): FakeProviderState {
    const provider = settled(this.#states[resource] ?? emptyProviderState(resource, {}), this.clock.now());
    this.#states[resource] = provider;
    return provider;
  }

  get world(): World {
    return Object.fromEntries(Object.keys(this.#states).map((resource) => [resource, this.provider(resource)]));
  }

  replace(provider: FakeProviderState): void {
    if (this.#states[provider.resource] === provider) return;
    this.#states[provider.resource] = provider;
    for (const watcher of [...this.#watchers]) watcher();
  }

  /** Waits for one latency: a call's way to the provider, or its reply's way back. */
  async #travel({ call }: WorldCall): Promise<void> {
    // A session's calls take no time, so that a task lasts exactly as long as its commands are scripted to.
    if (sessionCalls.some((name) => name === call)) return;
    const { latenciesMs } = this.#options;
    await sleep(this.clock, latenciesMs[this.#legs++ % latenciesMs.length] ?? 0);
  }

  async call<Kind extends Reply['kind']>(
    resource: string,
    call: WorldCall,
    context?: CallContext,
    /** What else the call does, if it reaches its resource. */
    effect?: () => void,
  ): Promise<Extract<Reply, { kind: Kind }>> {
    const fault = this.script.next(resource, call.call);
    if (context && fault?.fault === 'other-instance') this.misdirected.add(context);
    const arrival = { resource, call: call.call, runId: runOf(this.provider(resource), call), fault };
    this.onSend?.(arrival);
    await this.#travel(call);
    const held = this.turnOf?.(`${resource}.${call.call}`);
    const turn = held && (await held);
    const { provider, reply } = answer(this.provider(resource), call, fault, this.clock.now());
    this.replace(provider);
    if (transportOf(fault).effect === 'now' && targetOf(provider, call)) effect?.();
    this.#options.onCall?.(arrival);
    if (fault?.fault === 'hang') await new Promise(() => {});
    await this.#travel(call);
    return unwrap<Kind>(turn?.denied ? denial(call) : reply, fault);
  }

  /** The host with this id. It throws once the host is gone, as a connection to it would. */
  host(id: string): FakeResource {
    const target = targetOf(this.provider('host'), { call: 'output', id });
    if (target === undefined) throw new ProviderError('unknown', 'the connection to the host broke');
    return target;
  }

  /** Waits while the host's task runs, for `waitMs` at most. */
  async whileRunning(id: string, waitMs: number, signal: AbortSignal): Promise<FakeResource> {
    const until = this.clock.now() + waitMs;
    for (;;) {
      const target = this.host(id);
      const leftMs = Math.min(until, target.process?.endsAt ?? 0) - this.clock.now();
      if (leftMs <= 0 || signal.aborted) return target;
      const nap = new AbortController();
      const wake = (): void => nap.abort();
      this.#watchers.add(wake);
      signal.addEventListener('abort', wake);
      await sleep(this.clock, leftMs, nap.signal);
      signal.removeEventListener('abort', wake);
      this.#watchers.delete(wake);
    }
  }
}
