import { type Clock, sleep } from '../events/clock.js';
import type { Reply } from '../events/command.js';
import { ProviderError } from '../events/errors.js';
import { type Fault, FaultScript, type ScriptedFault } from './faults.js';
import { emptySite, type FakeProvider, type Site, type Thing, targetOf, type World, type WorldCall } from './site.js';
import { answer, settled } from './world.js';

/** A call at the moment it reaches the fake world. */
export interface Arrival {
  readonly resource: string;
  readonly call: WorldCall['call'];
  /** The run whose resource it is about, if any. */
  readonly runId: string | undefined;
  readonly fault: Fault | undefined;
}

export interface LiveWorldOptions {
  readonly clock: Clock;
  readonly providers: Readonly<Record<string, FakeProvider>>;
  readonly faults: readonly ScriptedFault[];
  readonly latenciesMs: readonly number[];
  readonly onCall: ((arrival: Arrival) => void) | undefined;
}

/** Throws a failed reply as an adapter would. */
export function unwrap<Kind extends Reply['kind']>(reply: Reply, fault?: Fault): Extract<Reply, { kind: Kind }> {
  if (reply.kind !== 'failed') return reply as Extract<Reply, { kind: Kind }>;
  const { kind, message, retryAfterMs } = reply.error;
  throw new ProviderError(kind, message, { retryAfterMs, resourceOnly: fault?.fault === 'busy' });
}

function runOf({ things }: Site, call: WorldCall): string | undefined {
  if ('intent' in call) return call.intent.labels.run;
  return 'labels' in call ? call.labels.run : things.find(({ id }) => id === call.id)?.labels.run;
}

/** The pure world, set going on a clock. */
export class LiveWorld {
  readonly script: FaultScript;
  readonly clock: Clock;
  /** Called as each call leaves the controller, before any time has passed. */
  onSend: ((arrival: Arrival) => void) | undefined;
  readonly #options: LiveWorldOptions;
  readonly #sites: Record<string, Site>;
  readonly #watchers = new Set<() => void>();
  #legs = 0;

  constructor(options: LiveWorldOptions) {
    this.#options = options;
    this.clock = options.clock;
    this.script = new FaultScript(options.faults);
    this.#sites = Object.fromEntries(
      Object.entries(options.providers).map(([name, traits]) => [name, emptySite(name, traits)]),
    );
  }

  site(resource: string): Site {
    const site = settled(this.#sites[resource] ?? emptySite(resource, {}), this.clock.now());
    this.#sites[resource] = site;
    return site;
  }

  get world(): World {
    return Object.fromEntries(Object.keys(this.#sites).map((resource) => [resource, this.site(resource)]));
  }

  replace(site: Site): void {
    if (this.#sites[site.resource] === site) return;
    this.#sites[site.resource] = site;
    for (const watcher of [...this.#watchers]) watcher();
  }

  /** The way to the provider, or the way back. */
  #travel(): Promise<void> {
    const { latenciesMs } = this.#options;
    return sleep(this.clock, latenciesMs[this.#legs++ % latenciesMs.length] ?? 0);
  }

  async call<Kind extends Reply['kind']>(resource: string, call: WorldCall): Promise<Extract<Reply, { kind: Kind }>> {
    const fault = this.script.next(resource, call.call);
    const arrival = { resource, call: call.call, runId: runOf(this.site(resource), call), fault };
    this.onSend?.(arrival);
    await this.#travel();
    const { site, reply } = answer(this.site(resource), call, fault, this.clock.now());
    this.replace(site);
    this.#options.onCall?.(arrival);
    if (fault?.fault === 'hang') await new Promise(() => {});
    await this.#travel();
    return unwrap<Kind>(reply, fault);
  }

  /** The host with this id. It throws once the host is gone, as a connection to it would. */
  host(id: string): Thing {
    const thing = targetOf(this.site('host'), { call: 'output', id });
    if (thing === undefined) throw new ProviderError('unknown', 'the connection to the host broke');
    return thing;
  }

  /** Waits while the host's task runs, for `waitMs` at most. */
  async whileRunning(id: string, waitMs: number, signal: AbortSignal): Promise<Thing> {
    const until = this.clock.now() + waitMs;
    for (;;) {
      const thing = this.host(id);
      const leftMs = Math.min(until, thing.process?.endsAt ?? 0) - this.clock.now();
      if (leftMs <= 0 || signal.aborted) return thing;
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
