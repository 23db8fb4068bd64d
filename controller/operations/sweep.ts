import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { type Backend, isShared } from '../../backends/backend.js';
import type { Provider } from '../../backends/provider.js';
import type { CallName, Reply } from '../../events/command.js';
import { CloseoutError } from '../../events/errors.js';
import { policy } from '../../events/policy.js';
import type { Resource } from '../../events/resource.js';
import type { Orphan, SweepEvent } from '../../events/sweep-event.js';
import { nextForOrphan, orphanReplied, removalOf } from '../../machines/orphan.js';
import { seal } from '../../stores/codec.js';
import { sleep } from '../../util/clock.js';
import { eachAtMost } from '../../util/each-at-most.js';
import { steadyClock } from '../../util/steady-clock.js';
import { Call, failureOf, unwatched } from '../calls/call.js';
import { callResource, listAll } from '../calls/resource-calls.js';
import { isScopeWide } from '../calls/scope-gate.js';
import { allHeads, recordForSweep, usedScopes } from '../log/history.js';
import { resourceName } from '../requests/plan.js';
import { scopeOfStep } from '../runtime/alerts.js';
import type { Runtime } from '../runtime/runtime.js';
import { RunSecrets } from '../task/secrets.js';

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

/** How long a sweep goes on with one orphan, and how long a quick sweep takes in all. */
const patienceMs = 15_000;
const quickMs = 3000;
const orphansAtOnce = 16;

/** One pass over the providers. The core decides about each orphan; this makes the calls, and logs them. */
class Sweep {
  readonly orphans: SweptOrphan[] = [];
  readonly failed: SweepReport['failed'][number][] = [];
  readonly #runtime: Runtime;
  readonly #owner: string;
  readonly #options: SweepOptions;
  readonly #endsAt: number;
  readonly #stream = `$sweep-${randomBytes(8).toString('hex')}`;
  #last: Promise<SweepEvent | undefined> = Promise.resolve(undefined);

  constructor(runtime: Runtime, owner: string, options: SweepOptions) {
    this.#runtime = runtime;
    this.#owner = owner;
    this.#options = options;
    this.#endsAt = options.quick ? runtime.clock.now() + quickMs : Infinity;
  }

  /** Makes a call through its scope's gate, as a run's calls go. */
  async #call(scope: string, name: CallName, work: (call: Call) => Promise<Reply>): Promise<Reply> {
    const { clock } = this.#runtime;
    const secrets = new RunSecrets();
    const call = new Call(clock, {}, unwatched, secrets);
    const giveUp = (): void => call.abandon('no answer in time for a quick pass');
    const cancel = this.#options.quick ? clock.after(this.#endsAt - clock.now(), giveUp) : undefined;
    const pass = await this.#runtime.gate(scope).wait(this.#stream, name, call.signal);
    if (typeof pass !== 'function') {
      cancel?.();
      return { kind: 'failed', error: pass };
    }
    try {
      const reply = await work(call);
      pass();
      return reply;
    } catch (thrown) {
      const error = failureOf(thrown, secrets);
      // The gate hands this to runs, which log it. The sweep knows no secret to mask, so it gives none of the text.
      const shared = { ...error, message: `the sweep's ${name} failed` };
      pass(!call.signal.aborted && isScopeWide(thrown, false) ? shared : undefined);
      return { kind: 'failed', error };
    } finally {
      cancel?.();
    }
  }

  /** Each event is chained to the one before, so they are appended in turn. */
  #log(type: SweepEvent['type'], orphan: Orphan, detail: string | null = null): Promise<unknown> {
    const { clock, store } = this.#runtime;
    this.#last = this.#last.then(async (last) => {
      const at = new Date(clock.now()).toISOString();
      const { entry, event } = seal<SweepEvent>(this.#stream, last, {
        at,
        type,
        data: { ...orphan, detail },
        transitions: [],
      });
      const { status } = await store.append({ stream: this.#stream, entries: [entry], summary: null, lease: null });
      if (status !== 'committed') throw new CloseoutError('conflict', 'The sweep could not write to its own stream.');
      return event;
    });
    return this.#last;
  }

  async provider(backend: Backend, resource: string, provider: Provider): Promise<void> {
    const { clock, store } = this.#runtime;
    if (clock.now() >= this.#endsAt) return;
    const { scope } = provider;
    const owner = this.#owner;
    const listing = await this.#call(scope, 'list', (call) => listAll(provider, { labels: { owner } }, call));
    if (listing.kind === 'failed') this.failed.push({ scope, resource, message: listing.error.message });
    if (listing.kind !== 'listed') return;
    if (!listing.complete) this.failed.push({ scope, resource, message: 'the listing was incomplete' });

    await eachAtMost(orphansAtOnce, listing.resources, async (found) => {
      if (clock.now() >= this.#endsAt) return;
      const run = found.labels.run ?? null;
      const nameOf = (name: string): string => resourceName({ owner, run: run ?? '' }, name);
      // Two providers can share a scope. Each leaves the other's resources to it.
      if (Object.keys(backend.providers).some((other) => other !== resource && found.name === nameOf(other))) return;
      // A run is logged before its first create, so one that is in the listing already has its head.
      if (run !== null && (await store.head(run))?.summary?.open) return;
      await this.#remove(
        provider,
        { backend: backend.name, resource, scope, id: found.id, run },
        found,
        nameOf(resource),
      );
    });
  }

  async #remove(provider: Provider, orphan: Orphan, listed: Resource, name: string): Promise<void> {
    const clock = steadyClock(this.#runtime.clock);
    const { scope, tries } = provider;
    const { dryRun = false, quick } = this.#options;
    const rules = { owner: this.#owner, name, scope, tries, dryRun, patienceMs: quick ? 0 : patienceMs };
    let removal = removalOf(listed, rules, clock.now());
    let failure: { readonly call: CallName; readonly message: string } | undefined;
    let next = nextForOrphan(removal);
    for (; typeof next !== 'string'; next = nextForOrphan(removal)) {
      const { command } = next;
      if (next.at > clock.now()) await sleep(clock, next.at - clock.now());
      if (command.call === 'delete') await this.#log('sweep.deleteSent', orphan);
      const reply = await this.#call(scope, command.call, (call) => callResource(provider, command, call));
      if (reply.kind === 'failed') failure = { call: command.call, message: reply.error.message };
      removal = orphanReplied(removal, next, reply, clock.now());
    }

    if (next === 'vanished') return;
    if (next === 'removed') await this.#log('sweep.removed', orphan);
    else if (removal.deleteSent) {
      // The sweep knows no run's secrets, so a provider's own words are reported but not logged.
      await this.#log(
        'sweep.unconfirmed',
        orphan,
        failure?.call === 'delete' ? 'the delete failed' : 'it was not seen gone',
      );
    }
    const detail = next === 'unconfirmed' ? (failure?.message ?? 'it was not seen gone') : null;
    this.orphans.push({ ...orphan, status: next, detail });
  }
}

/** The scopes whose retry-after has not ended, as resting runs have logged it, each with its end. */
async function pausedScopes({ store, clock }: Runtime, quick: boolean): Promise<Map<string, string>> {
  const paused = new Map<string, string>();
  for await (const head of allHeads(store, 'open')) {
    // A quick pass reads only the runs that are put off for longer than a plain rest, as a retry-after makes them.
    if (!head.summary?.resting || (quick && (head.summary.dueAt ?? 0) <= clock.now() + policy.restMs)) continue;
    const record = await recordForSweep(store, head);
    for (const step of record?.next ?? []) {
      if (record === undefined || step.do !== 'cleanup' || step.notBefore === null) continue;
      if (Date.parse(step.notBefore) > clock.now()) paused.set(scopeOfStep(record, step), step.notBefore);
    }
  }
  return paused;
}

/** The controller's backends, each also at every other address that the log has for it. */
async function backendsInUse(runtime: Runtime, quick: boolean): Promise<Backend[]> {
  const all: Backend[] = [];
  for (const backend of runtime.backends.values()) {
    // Each machine of a pool sweeps its own engine, which the others may not reach.
    const scopes =
      backend.at === undefined
        ? []
        : await usedScopes(runtime.store, backend.name, quick, runtime.clock.now(), hostname());
    all.push(backend, ...scopes.map((scope) => runtime.backendAt(backend, scope)));
  }
  return all;
}

/** Removes this owner's expired, idle and fully matching resources that belong to no open run. It kills nothing. */
export async function sweep(runtime: Runtime, options: SweepOptions): Promise<SweepReport> {
  const { quick = false } = options;
  const pass = new Sweep(runtime, await runtime.owner(), options);
  const paused = await pausedScopes(runtime, quick);
  const swept = new Set<string>();
  for (const backend of await backendsInUse(runtime, quick)) {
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
