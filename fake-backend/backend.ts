import type { Backend } from '../backends/backend.js';
import type { TaskSpec } from '../backends/host.js';
import { refuseUnknown } from '../events/errors.js';
import type { Clock } from '../util/clock.js';
import { hostCalls, ownedCalls, type ScriptedFault, sessionCalls, sharedCalls } from './faults.js';
import { type FakeCommand, fakeHost } from './host.js';
import { type Arrival, LiveWorld } from './live-world.js';
import type { FakeProvider, FakeProviderState } from './provider-state.js';
import { fakeProvider, fakeSharedProvider } from './providers.js';
import type { FakeTask } from './world-host.js';

export const defaultLatencyMs = 10;

/** How to script a fake backend. */
export interface FakeOptions {
  /** The controller's clock. */
  readonly clock: Clock;
  /** Changes to `key`, `host` and `runner`, and any further resources. Null leaves out the key or the runner. */
  readonly providers?: Readonly<Record<string, FakeProvider | null>> | undefined;
  readonly faults?: readonly ScriptedFault[] | undefined;
  readonly task?: FakeTask | ((spec: TaskSpec) => FakeTask) | undefined;
  readonly command?: FakeCommand | undefined;
  /** How long each way to a provider or back takes, used in turn. Default 10 ms. */
  readonly latenciesMs?: readonly number[] | undefined;
  /** Called as each call takes effect. Without it, the faults `cancel` and `crash-…` cannot reach a controller. */
  readonly onCall?: ((arrival: Arrival) => void) | undefined;
}

/** The ground truth of a fake backend, in counts. */
export interface WorldSummary {
  readonly created: Readonly<Record<string, number>>;
  readonly alive: Readonly<Record<string, number>>;
  readonly executions: number;
  readonly foreignDeleted: number;
  /** Every call, such as `host.create`, zero included. */
  readonly calls: Readonly<Record<string, number>>;
}

/** A simulated backend that knows what really exists. */
export interface FakeBackend extends Backend {
  world(): WorldSummary;
  /** Drops every fault that is left. */
  heal(): void;
}

/** The providers of a fake backend, in order, each with what it depends on. */
export function providersOf(given: FakeOptions['providers']): Record<string, FakeProvider> {
  const all = Object.entries({ key: {}, host: {}, runner: {}, ...given }).filter(([, traits]) => traits !== null);
  return Object.fromEntries(
    all.map(([name, traits], index) => [
      name,
      {
        dependsOn: all
          .slice(0, index)
          .slice(-1)
          .map(([before]) => before),
        ...traits,
      },
    ]),
  );
}

export function callsOf(resource: string, { shared, namesInstance, readsInBulk }: FakeProvider): readonly string[] {
  const own = shared ? sharedCalls : resource === 'host' ? [...ownedCalls, ...hostCalls, ...sessionCalls] : ownedCalls;
  return [...(namesInstance ? ['identify'] : []), ...own, ...(readsInBulk ? ['readFiles'] : [])];
}

function summarise(live: LiveWorld): WorldSummary {
  const states = Object.values(live.world);
  const each = (count: (provider: FakeProviderState) => number): Record<string, number> =>
    Object.fromEntries(states.map((provider) => [provider.resource, count(provider)]));
  const names = states.flatMap(({ resource, traits }) =>
    callsOf(resource, traits).map((call) => `${resource}.${call}`),
  );
  return {
    created: each(({ created }) => created.length),
    alive: each(({ created }) => created.filter(({ alive }) => alive).length),
    executions: live.provider('host').created.filter(({ process }) => process !== null).length,
    foreignDeleted: states.reduce((sum, provider) => sum + provider.foreignDeleted, 0),
    calls: Object.fromEntries(names.map((name) => [name, live.script.calls.get(name) ?? 0])),
  };
}

/** A fake backend, and the world behind it. */
export function fakeSystem(options: FakeOptions): { readonly backend: FakeBackend; readonly live: LiveWorld } {
  const { clock, faults = [], latenciesMs = [defaultLatencyMs], onCall, task = {}, command = () => ({}) } = options;
  const providers = providersOf(options.providers);
  const live = new LiveWorld({ clock, providers, faults, latenciesMs, onCall });
  const entries = Object.entries(providers);
  const host = fakeHost(live, providers.host ?? {}, { task: typeof task === 'function' ? task : () => task, command });
  const others = entries.map(([name, traits]) => [
    name,
    (traits.shared ? fakeSharedProvider : fakeProvider)(live, name, traits),
  ]);
  const backend: FakeBackend = {
    name: 'fake',
    providers: { ...Object.fromEntries(others), host },
    dependsOn: Object.fromEntries(entries.map(([name, { dependsOn }]) => [name, dependsOn])),
    deleteAfter: Object.fromEntries(entries.map(([name, { deleteAfter }]) => [name, deleteAfter])),
    microsPerHour: Object.fromEntries(entries.map(([name, { microsPerHour }]) => [name, microsPerHour])),
    world: () => summarise(live),
    heal: () => live.script.heal(),
  };
  return { backend, live };
}

/** Makes a backend called `fake`, with a key, a host and a runner, that fails as its faults say. */
export function fakeBackend(options: FakeOptions): FakeBackend {
  refuseUnknown('fakeBackend', options, ['clock', 'providers', 'faults', 'task', 'command', 'latenciesMs', 'onCall']);
  return fakeSystem(options).backend;
}
