import { randomBytes } from 'node:crypto';
import { type Backend, isShared } from '../backends/backend.js';
import type { Provider } from '../backends/provider.js';
import { CloseoutError } from '../events/errors.js';
import { limits } from '../events/limits.js';
import type { Resource } from '../events/resource.js';
import type { Orphan, SweepEvent } from '../events/sweep-event.js';
import { seal } from '../stores/codec.js';
import { sleep } from '../util/clock.js';
import { messageOf } from '../util/message-of.js';
import { resourceName } from './plan.js';
import { inspect, listAll } from './provider-calls.js';
import type { Runtime } from './runtime.js';
import { pausedScopes, reasonToKeep } from './sweep-rules.js';
import { Call, timeoutMsOf } from './timed-call.js';

/** How to sweep. */
export interface SweepOptions {
  /** Say what would be removed, and remove nothing. */
  readonly dryRun?: boolean;
  /** Take a few seconds at most. */
  readonly quick?: boolean;
}

/** One resource with this owner's label that belongs to no open run, and what the sweep did about it. */
export interface SweptOrphan extends Orphan {
  readonly status: 'removed' | 'would-remove' | 'kept-unexpired' | 'kept-running' | 'kept-mismatch' | 'unconfirmed';
  readonly detail: string | null;
}

/** What a sweep found. */
export interface SweepReport {
  /** Every listing was complete, and no expired orphan is left. */
  readonly ok: boolean;
  readonly orphans: readonly SweptOrphan[];
  /** The providers that could not be listed in full. */
  readonly failed: readonly { readonly scope: string; readonly resource: string; readonly message: string }[];
}

const confirmDelaysMs = [0, 250, 1000, 3000, 10_000];
const quickMs = 3000;

class Sweep {
  readonly orphans: SweptOrphan[] = [];
  readonly failed: SweepReport['failed'][number][] = [];
  readonly #runtime: Runtime;
  readonly #owner: string;
  readonly #options: SweepOptions;
  readonly #endsAt: number;
  readonly #stream = `$sweep-${randomBytes(8).toString('hex')}`;
  #last: SweepEvent | undefined;

  constructor(runtime: Runtime, owner: string, options: SweepOptions) {
    this.#runtime = runtime;
    this.#owner = owner;
    this.#options = options;
    this.#endsAt = options.quick ? runtime.clock.now() + quickMs : Infinity;
  }

  #call<Result>(work: (call: Call) => Promise<Result>): Promise<Result> {
    const { clock } = this.#runtime;
    const call = new Call(clock, {}, { progress() {}, count() {} });
    if (!this.#options.quick) return work(call);
    return work(call).finally(
      clock.after(this.#endsAt - clock.now(), () => call.abandon('no answer in time for a quick pass')),
    );
  }

  async #log(type: SweepEvent['type'], orphan: Orphan, detail: string | null = null): Promise<void> {
    const at = new Date(this.#runtime.clock.now()).toISOString();
    const { entry, event } = seal<SweepEvent>(this.#stream, this.#last, {
      at,
      type,
      data: { ...orphan, detail },
      transitions: [],
    });
    const { status } = await this.#runtime.store.append({
      stream: this.#stream,
      entries: [entry],
      summary: null,
      lease: null,
    });
    if (status !== 'committed') throw new CloseoutError('conflict', 'The sweep could not write to its own stream.');
    this.#last = event;
  }

  async provider(backend: Backend, resource: string, provider: Provider): Promise<void> {
    if (this.#runtime.clock.now() >= this.#endsAt) return;
    const { scope } = provider;
    const fail = (message: string): void => void this.failed.push({ scope, resource, message });
    const query = { labels: { owner: this.#owner } };
    const listing = await this.#call((call) => listAll(provider, query, call)).catch((error) => fail(messageOf(error)));
    if (listing?.complete === false) fail('the listing was incomplete');

    for (const found of listing?.resources ?? []) {
      if (this.#runtime.clock.now() >= this.#endsAt) return;
      const run = found.labels.run ?? null;
      // Two providers can share a scope. Each leaves the other's resources to it.
      const isOf = (name: string): boolean =>
        run !== null && found.name === resourceName({ owner: this.#owner, run }, name);
      if (!isOf(resource) && Object.keys(backend.providers).some(isOf)) continue;
      // A run is logged before its first create, so one that is in the listing already has its head.
      if (run !== null && (await this.#runtime.store.head(run))?.summary?.open) continue;
      const orphan = { backend: backend.name, resource, scope, id: found.id, run };
      const result = await this.#remove(provider, orphan, found);
      if (result !== undefined) this.orphans.push({ ...orphan, detail: null, ...result });
    }
  }

  /** Undefined if it turns out to be gone already. */
  async #remove(
    provider: Provider,
    orphan: Orphan,
    listed: Resource,
  ): Promise<{ status: SweptOrphan['status']; detail?: string } | undefined> {
    const { id, resource } = orphan;
    const keep = (seen: Resource): SweptOrphan['status'] | undefined =>
      seen.id === id && seen.labels.run === orphan.run
        ? reasonToKeep(seen, resource, this.#owner, this.#runtime.clock.now())
        : 'kept-mismatch';
    const read = (): Promise<Resource | null | Error> =>
      this.#call((call) => inspect(provider, id, call)).catch((error: unknown) => new Error(messageOf(error)));

    // A listing may be stale, so the decision to delete rests on a fresh read.
    const seen = keep(listed) === undefined ? await read() : listed;
    if (seen === null) return undefined;
    if (seen instanceof Error) return { status: 'unconfirmed', detail: seen.message };
    const status = keep(seen) ?? (this.#options.dryRun ? 'would-remove' : undefined);
    if (status !== undefined) return { status };

    await this.#log('sweep.deleteSent', orphan);
    const refusal = await this.#call((call) =>
      call.within(timeoutMsOf(provider, 'delete'), () => provider.delete(id, seen.revision, call)),
    ).then(() => undefined, messageOf);
    for (const delayMs of refusal === undefined && !this.#options.quick ? confirmDelaysMs : [0]) {
      await sleep(this.#runtime.clock, delayMs);
      if ((await read()) !== null) continue;
      await this.#log('sweep.removed', orphan);
      return { status: 'removed' };
    }
    // The sweep knows no run's secrets, so a provider's own words are reported but not logged.
    await this.#log('sweep.unconfirmed', orphan, refusal === undefined ? 'it was not seen gone' : 'the delete failed');
    return { status: 'unconfirmed', detail: refusal?.slice(0, limits.messageLength) ?? 'it was not seen gone' };
  }
}

/** Removes this owner's expired, idle and fully matching resources that belong to no open run. It kills nothing. */
export async function sweep(runtime: Runtime, options: SweepOptions): Promise<SweepReport> {
  const pass = new Sweep(runtime, await runtime.owner(), options);
  const paused = await pausedScopes(runtime, options.quick ?? false);
  const swept = new Set<string>();
  for (const backend of runtime.backends.values()) {
    for (const [resource, provider] of Object.entries(backend.providers)) {
      const place = `${resource} ${provider.scope}`;
      if (isShared(provider) || swept.has(place)) continue;
      swept.add(place);
      const until = paused.get(provider.scope);
      if (until === undefined) await pass.provider(backend, resource, provider);
      else pass.failed.push({ scope: provider.scope, resource, message: `it asked for no calls before ${until}` });
    }
  }
  const { orphans, failed } = pass;
  const ok =
    failed.length === 0 && orphans.every(({ status }) => status !== 'unconfirmed' && status !== 'kept-running');
  return { ok, orphans, failed };
}
