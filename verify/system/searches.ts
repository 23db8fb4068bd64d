import { type Backend, type HostlessBackend, isShared } from '../../backends/backend.js';
import type { ResourceShape } from '../../events/request.js';
import type { FakeProvider } from '../../fake-backend/provider-state.js';
import { orderInventory } from '../../machines/inventory.js';
import type { Violation } from '../monitor.js';
import type { Model } from './model.js';
import { beginningEarly, focusedOn, type Space, together } from './spaces.js';

/** A set of resources by name, with what each one's provider states. Without a `host`, they are those of `acquire`. */
export type Resources = Readonly<
  Record<
    string,
    Pick<
      FakeProvider,
      | 'dependsOn'
      | 'idempotentCreate'
      | 'oneTimeSecret'
      | 'readLagMs'
      | 'createWindowMs'
      | 'shared'
      | 'deleteAfter'
      | 'namesInstance'
      | 'readsInBulk'
    >
  >
>;

/** The resource set of a backend with no host, for `verify`. */
export function resourcesOf(backend: HostlessBackend): Resources;
/** The resource set of a backend, for `verify` and `coveringPaths`. */
export function resourcesOf(backend: Backend): Resources;
export function resourcesOf({ providers, dependsOn, deleteAfter }: Backend | HostlessBackend): Resources {
  const entries = Object.entries(providers).map(([name, provider]) => {
    const { readLagMs, createWindowMs } = provider;
    const own = isShared(provider)
      ? { shared: true }
      : { idempotentCreate: provider.idempotentCreate ?? false, oneTimeSecret: provider.oneTimeSecret };
    return [
      name,
      {
        dependsOn: dependsOn?.[name],
        deleteAfter: deleteAfter?.[name],
        namesInstance: provider.instance !== undefined,
        ...('readFiles' in provider && { readsInBulk: true }),
        readLagMs,
        createWindowMs,
        ...own,
      },
    ];
  });
  return Object.fromEntries(entries);
}

export function shapesOf({ providers }: Model): ResourceShape[] {
  return orderInventory(
    Object.entries(providers).map(([resource, { shared, dependsOn = [], deleteAfter = [] }]) => ({
      resource,
      kind: shared ? 'shared' : 'owned',
      dependsOn,
      deleteAfter,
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

/** The product of more than three resources is too large, so such a set is taken as each resource with the host, or else with the first. */
export function groupsOf(model: Model): Model[] {
  const names = Object.keys(model.providers);
  if (names.length <= 3) return [model];
  const needs = (name: string): string[] =>
    (model.providers[name]?.dependsOn ?? []).flatMap((other) => [other, ...needs(other)]);
  const [first = ''] = model.providers.host ? ['host'] : names;
  const pairs = names.filter((name) => name !== first).map((name) => [first, name]);
  return pairs.map((pair) => {
    const entries = pair.map((name) => [
      name,
      {
        ...model.providers[name],
        dependsOn: pair.filter((other) => needs(name).includes(other)),
        deleteAfter: pair.filter((other) => model.providers[name]?.deleteAfter?.includes(other)),
      },
    ]);
    return { ...model, providers: Object.fromEntries(entries) };
  });
}

/** One search of the closed system. */
export interface Search {
  readonly name: string;
  readonly model: Model;
  readonly space: () => Space;
  /** What a state with no way to a closed run breaks, if not `eventually-closed`. */
  readonly stuck?: Violation;
}

type Work = readonly ('task' | 'artifacts')[];

export function inTurn(label: string, model: Model, work: Work): Search[] {
  const names = Object.keys(model.providers).filter((name) => name !== 'host');
  const focus = (resource: string, ...also: Work): Search => ({
    name: `${label}: any faults in ${[resource, ...also].join(', ')}`,
    model,
    space: () => focusedOn(resource, ...also),
  });
  if (!model.providers.host) return names.map((name) => focus(name, 'task'));
  return [...names.map((name) => focus(name)), focus('host', ...work)];
}

function joint(label: string, model: Model, faults: 0 | 1 | 2 | 3, isReduced = faults > 1): Search[] {
  const stuck = { invariant: 'does-the-job', message: 'with no fault, the run gets no further than this' };
  return groupsOf(model).map((group) => ({
    name: `${label}: ${['no fault', 'any one fault', 'any two faults', 'any three faults'][faults]}, ${Object.keys(group.providers).join(', ')} together`,
    model: group,
    space: () => together(faults, isReduced),
    ...(faults === 0 && { stuck }),
  }));
}

const early = (one: Search): Search => ({
  ...one,
  name: `${one.name}, the first before all exist`,
  space: () => beginningEarly(one.space()),
});

const lag = { readLagMs: 60_000 };
const window = { createWindowMs: 900_000 };
const bound = { namesInstance: true };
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
  { host: { ...window }, staging: { shared: true, dependsOn: ['host'], ...lag, ...bound } },
  true,
);

/** A resource that must outlast the host, in a run that asks for a retry. With one try, one fault makes a region rest. */
export const ordered: Model = {
  providers: {
    access: { dependsOn: [], deleteAfter: ['host'], idempotentCreate: true, tries: 1 },
    host: { dependsOn: ['access'], idempotentCreate: true, tries: 1 },
  },
  retry: true,
};

/** A host that must outlast a resource that it does not need, so that either can be in doubt while the other exists. */
export const outlasting: Model = modelOf({
  key: { idempotentCreate: true },
  host: { idempotentCreate: true, deleteAfter: ['key'] },
});

/** A lone host that sends its files in one stream. */
export function streaming(checkpoint?: Model['checkpoint']): Model {
  return { providers: { host: { dependsOn: [], idempotentCreate: true, readsInBulk: true } }, checkpoint };
}

/** A session on a lone host. */
export function sessionOn(session: Model['session'], host: Resources[string] = { idempotentCreate: true }): Model {
  return { ...modelOf({ host }, true), session };
}

/** Resources with no host: a database, and a user of it that has a one-time password and must go first. */
export const hostless: Model = modelOf({
  database: { idempotentCreate: true, deleteAfter: ['user'] },
  user: { dependsOn: ['database'], ...secret },
});

/** How many of the built-in searches take only a second or two. */
export const quickSearches = 4;

/** The quickest come first. Between them, the built-in searches give each mix of idempotent or not and window or not a lagging provider. */
export function searchesOf(custom: Model | undefined, deep: boolean): Search[] {
  const all: Work = ['task', 'artifacts'];
  if (custom) {
    const model: Model = custom.providers.host ? { ...custom, retry: true, checkpoint: 'failure' } : custom;
    const hasSessions = custom.providers.host && custom.interactive;
    return [
      ...joint('custom', custom, 0),
      ...(hasSessions ? joint('custom session', { ...custom, session: 'idles' }, 2, false) : []),
      ...joint('custom', model, 1),
      ...inTurn('custom', custom, all),
      ...(deep ? joint('custom', model, 3) : joint('custom', custom, 2)),
    ];
  }
  // The artifacts' region reads nothing of how its host was created, so by default one model has its faults.
  const some: Work = deep ? all : ['task'];
  return [
    ...joint('idempotent', chain(true), 0),
    ...joint('bulk, checkpoint on failure', streaming('failure'), 1),
    ...joint('interactive', staged, 1),
    ...joint('task function and retry', { ...modelOf({ host: { idempotentCreate: true } }, true), retry: true }, 1),
    ...joint('session', sessionOn('stays'), 1),
    ...joint('no host', hostless, 0),
    ...joint('no host', hostless, deep ? 3 : 2, deep),
    ...inTurn('no host', modelOf({ database: { ...secret, ...window } }), all),
    ...joint('idempotent', chain(true), 1),
    ...inTurn('not idempotent', chain(false, { ...lag, ...window }, lag, { ...secret, ...bound }), some),
    ...inTurn('idempotent', chain(true, lag, {}, { ...lag, ...window, ...secret }), all),
    ...inTurn('interactive', staged, some),
    ...inTurn('session that idles', sessionOn('idles'), ['task']),
    ...inTurn('bulk, checkpoint', streaming('always'), ['artifacts']),
    ...joint('deleteAfter and retry', ordered, deep ? 3 : 2),
    ...joint('deleteAfter on the host', outlasting, deep ? 3 : 2),
    ...joint('bulk, checkpoint on failure', streaming('failure'), 2, false),
    ...joint('session', sessionOn('stays'), 2, false),
    ...joint('interactive', staged, 2, !deep),
    ...(deep ? joint('idempotent', chain(true), 2, false) : joint('idempotent', chain(true), 2).map(early)),
    ...joint('not idempotent', chain(false), 2, !deep),
    ...(deep ? joint('mixed', chain(true, {}, { idempotentCreate: false }), 3) : []),
  ];
}
