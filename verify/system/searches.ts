import { type Backend, isShared } from '../../backends/backend.js';
import type { ResourceShape } from '../../events/request.js';
import type { FakeProvider } from '../../fake-backend/provider-state.js';
import { orderInventory } from '../../machines/inventory.js';
import type { Model } from './model.js';
import { focusedOn, type Space, together } from './spaces.js';

/** A set of resources by name, with what each one's provider states. One must be `host`. */
export type Resources = Readonly<
  Record<
    string,
    Pick<FakeProvider, 'dependsOn' | 'idempotentCreate' | 'oneTimeSecret' | 'readLagMs' | 'createWindowMs' | 'shared'>
  >
>;

/** The resource set of a backend, for `verify` and `coveringPaths`. */
export function resourcesOf({ providers, dependsOn }: Backend): Resources {
  const entries = Object.entries(providers).map(([name, provider]) => {
    const { readLagMs, createWindowMs } = provider;
    const own = isShared(provider)
      ? { shared: true }
      : { idempotentCreate: provider.idempotentCreate ?? false, oneTimeSecret: provider.oneTimeSecret };
    return [name, { dependsOn: dependsOn?.[name], readLagMs, createWindowMs, ...own }];
  });
  return Object.fromEntries(entries);
}

export function shapesOf({ providers }: Model): ResourceShape[] {
  return orderInventory(
    Object.entries(providers).map(([resource, { shared, dependsOn = [] }]) => ({
      resource,
      kind: shared ? 'shared' : 'owned',
      dependsOn,
    })),
  );
}

/** As in a backend, a resource depends on nothing and its create is not idempotent, unless it says so. */
export function modelOf(resources: Resources, interactive = false): Model {
  const entries = Object.entries(resources).map(([name, traits]) => [
    name,
    { ...traits, dependsOn: traits.dependsOn ?? [], idempotentCreate: traits.idempotentCreate ?? false },
  ]);
  return { providers: Object.fromEntries(entries), interactive };
}

/** The product of more than three resources is too large, so such a set is taken as each resource with the host. */
export function groupsOf(model: Model): Model[] {
  const names = Object.keys(model.providers);
  if (names.length <= 3) return [model];
  const needs = (name: string): string[] =>
    (model.providers[name]?.dependsOn ?? []).flatMap((other) => [other, ...needs(other)]);
  const pairs = names.filter((name) => name !== 'host').map((name) => ['host', name]);
  return pairs.map((pair) => {
    const entries = pair.map((name) => [
      name,
      { ...model.providers[name], dependsOn: pair.filter((other) => needs(name).includes(other)) },
    ]);
    return { ...model, providers: Object.fromEntries(entries) };
  });
}

/** One search of the closed system. */
export interface Search {
  readonly name: string;
  readonly model: Model;
  readonly space: () => Space;
}

type Work = readonly ('task' | 'artifacts')[];

export function inTurn(label: string, model: Model, work: Work): Search[] {
  const names = Object.keys(model.providers).filter((name) => name !== 'host');
  const focus = (resource: string, ...also: Work): Search => ({
    name: `${label}: any faults in ${[resource, ...also].join(', ')}`,
    model,
    space: () => focusedOn(resource, ...also),
  });
  return [...names.map((name) => focus(name)), focus('host', ...work)];
}

function joint(label: string, model: Model, deep: boolean): Search[] {
  return groupsOf(model).map((group) => ({
    name: `${label}: ${deep ? 'any three faults' : 'any one fault'}, ${Object.keys(group.providers).join(', ')} together`,
    model: group,
    space: () => together(deep ? 3 : 1, deep),
  }));
}

const lag = { readLagMs: 60_000 };
const window = { createWindowMs: 900_000 };
const secret = { oneTimeSecret: true };

export function chain(
  idempotentCreate: boolean,
  key: Resources[string] = {},
  host: Resources[string] = {},
  runner: Resources[string] = {},
): Model {
  return modelOf({
    key: { idempotentCreate, ...key },
    host: { idempotentCreate, dependsOn: ['key'], ...host },
    runner: { idempotentCreate, dependsOn: ['host'], ...runner },
  });
}

/** A shared resource, under an interactive task. */
export const staged: Model = modelOf(
  { host: { ...window }, staging: { shared: true, dependsOn: ['host'], ...lag } },
  true,
);

/** Between them, the built-in searches give each mix of idempotent or not and window or not a lagging provider. */
export function searchesOf(custom: Model | undefined, deep: boolean): Search[] {
  const all: Work = ['task', 'artifacts'];
  if (custom) return [...inTurn('custom', custom, all), ...joint('custom', custom, deep)];
  // The artifacts' region reads nothing of how its host was created, so by default one model has its faults.
  const some: Work = deep ? all : ['task'];
  return [
    ...inTurn('not idempotent', chain(false, { ...lag, ...window }, lag, secret), some),
    ...inTurn('idempotent', chain(true, lag, {}, { ...lag, ...window, ...secret }), all),
    ...inTurn('interactive', staged, some),
    ...joint('idempotent', chain(true), false),
    ...joint('not idempotent', chain(false), false),
    ...(deep ? joint('mixed', chain(true, {}, { idempotentCreate: false }), true) : []),
  ];
}
