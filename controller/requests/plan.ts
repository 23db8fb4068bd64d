import { hash } from 'node:crypto';
import { createRequire } from 'node:module';
import { type Backend, hostOf, isShared } from '../../backends/backend.js';
import type { Host, HostFeature } from '../../backends/host.js';
import type { Provider, ProviderTraits, SharedProvider } from '../../backends/provider.js';
import { badRequest } from '../../events/errors.js';
import { pinMismatches } from '../../events/report.js';
import type { LoggedRequest, Plan, ResourceShape } from '../../events/request.js';
import { isFunctionTask, plannedOf } from '../../events/request.js';
import type { Labels, Params } from '../../events/resource.js';
import { orderInventory } from '../../machines/inventory.js';
import { createPlan, type PlanOptions } from '../../machines/plan.js';
import { messageOf } from '../../util/message-of.js';

export const controllerVersion: string = createRequire(import.meta.url)('#package').version;

/** It follows from the labels alone, so the sweep can check the name of a resource that the log never heard of. */
export function resourceName({ owner, run }: Pick<Labels, 'owner' | 'run'>, resource: string): string {
  return `closeout-${hash('sha256', `${owner}/${run}/${resource}`).slice(0, 16)}-${resource.toLowerCase()}`;
}

function scopeOf(provider: ProviderTraits, params: Params): string {
  return provider.scopeOf?.(params) ?? provider.scope;
}

/** Why this backend must not touch a planned resource, if it must not. Through another scope, "not found" means nothing. */
export function outOfReach(backend: Backend, plan: Plan, resource: string): string | undefined {
  const { scope } = plannedOf(plan, resource);
  const provider = backend.providers[resource];
  const actual = provider && scopeOf(provider, plan.request.params[resource] ?? {});
  if (actual === scope) return undefined;
  return `the ${resource} belongs to ${scope}, but this backend ${actual ? `reaches ${actual}` : 'has none'}`;
}

const shapes = new WeakMap<Backend, readonly ResourceShape[]>();

/** All of a backend's resources, in the order of their creation. */
export function shapesOf(backend: Backend): readonly ResourceShape[] {
  const { providers, dependsOn, deleteAfter } = backend;
  const ordered =
    shapes.get(backend) ??
    orderInventory(
      Object.entries(providers).map(([resource, provider]) => ({
        resource,
        kind: isShared(provider) ? 'shared' : 'owned',
        dependsOn: dependsOn?.[resource] ?? [],
        deleteAfter: deleteAfter?.[resource] ?? [],
      })),
    );
  shapes.set(backend, ordered);
  return ordered;
}

function resourcesOf(backend: Backend, request: LoggedRequest): ResourceShape[] {
  const unknown = [...request.with, ...Object.keys(request.params)].find(
    (name) => !Object.hasOwn(backend.providers, name),
  );
  if (unknown !== undefined) throw badRequest(`The backend "${backend.name}" has no resource called "${unknown}".`);
  const isUsed = (name: string): boolean => !backend.optional?.includes(name) || request.with.includes(name);
  return shapesOf(backend)
    .filter(({ resource }) => isUsed(resource))
    .map((shape) => ({
      ...shape,
      dependsOn: shape.dependsOn.filter(isUsed),
      deleteAfter: shape.deleteAfter?.filter(isUsed),
    }));
}

/** The parts of a request that a host would pass over in silence, by their names in the request. */
function featuresLacking(request: LoggedRequest, host: Host): string[] {
  const needed: Record<HostFeature, unknown> = {
    finally: request.phases.at(-1)?.always,
    git: request.input?.git,
    stdin: request.stdin,
    workdir: request.workdir,
  };
  const stated = new Set<string>(host.features);
  const checkpoints = (request.checkpoint && !host.readWorkspace) || (request.fromRun && !host.writeWorkspace);
  return [
    ...Object.entries(needed).flatMap(([name, isUsed]) => (isUsed && !stated.has(name) ? [name] : [])),
    ...(checkpoints ? ['checkpoints'] : []),
  ];
}

/** Refuses a request that the backend's host cannot serve, and adds the host's own pin to it. */
function fitToHost(request: LoggedRequest, backend: Backend): LoggedRequest {
  const host = hostOf(backend);
  if (host === undefined) {
    throw badRequest(
      `The backend "${backend.name}" has no host, so it runs nothing. controller.acquire gives its resources.`,
    );
  }
  if (request.session && host.sessions === undefined) {
    const advice = host.interact ? ' It can run a task function.' : '';
    throw badRequest(`The host of the backend "${backend.name}" has no sessions, so it cannot keep one open.${advice}`);
  }
  if (isFunctionTask(request) && host.interact === undefined) {
    throw badRequest(`The host of the backend "${backend.name}" cannot run an interactive task.`);
  }
  const lacking = featuresLacking(request, host);
  if (lacking.length > 0) {
    throw badRequest(`The host of the backend "${backend.name}" does not support ${lacking.join(' or ')}.`);
  }
  const own = host.pin ?? {};
  const mismatches = pinMismatches(request.pin, own, { partial: true });
  if (mismatches.length > 0) throw badRequest(`The pin disagrees with the backend's own: ${mismatches.join('; ')}.`);

  const { pin } = request;
  const runtimeId = pin.runtimeId ?? own.runtimeId;
  const merged = { tools: { ...own.tools, ...pin.tools }, assets: { ...own.assets, ...pin.assets } };
  return { ...request, pin: runtimeId === undefined ? merged : { runtimeId, ...merged } };
}

/** Lets the backend refuse a request before anything is logged. */
export async function fitToBackend(given: LoggedRequest, backend: Backend): Promise<LoggedRequest> {
  const request = fitToHost(given, backend);
  await checkParams(request, backend);
  return request;
}

/** Lets each provider refuse its params before anything is logged. */
export async function checkParams(request: LoggedRequest, backend: Backend): Promise<void> {
  const resources = resourcesOf(backend, request);
  if (resources.length === 0) throw badRequest(`Every resource of "${backend.name}" is optional. Name one in "with".`);
  for (const { resource } of resources) {
    try {
      await backend.providers[resource]?.check?.(request.params[resource] ?? {});
    } catch (error) {
      throw badRequest(messageOf(error), error);
    }
  }
}

/** The backend at the rates that a run was logged with, which its driver may never have been told. */
export function pricedAs({ inventory }: Plan, backend: Backend): Backend {
  const priced = inventory.filter(({ resource, microsPerHour }) => microsPerHour > 0 && resource in backend.providers);
  if (priced.length === 0) return backend;
  const rates = Object.fromEntries(priced.map(({ resource, microsPerHour }) => [resource, microsPerHour]));
  return { ...backend, microsPerHour: { ...backend.microsPerHour, ...rates } };
}

export function planRun(request: LoggedRequest, backend: Backend, options: Omit<PlanOptions, 'request'>): Plan {
  const resources = resourcesOf(backend, request).map((shape) => {
    const provider = backend.providers[shape.resource] as Provider | SharedProvider;
    return {
      name: resourceName({ owner: options.owner, run: options.runId }, shape.resource),
      scope: scopeOf(provider, request.params[shape.resource] ?? {}),
      namesInstance: provider.instance !== undefined,
      readsInBulk: shape.resource === 'host' && backend.providers.host.readFiles !== undefined,
      idempotentCreate: !isShared(provider) && provider.idempotentCreate,
      oneTimeSecret: !isShared(provider) && provider.oneTimeSecret,
      readLagMs: provider.readLagMs,
      createWindowMs: provider.createWindowMs,
      tries: provider.tries,
      microsPerHour: backend.microsPerHour?.[shape.resource],
      ...shape,
    };
  });
  return createPlan({ request, resources, controllerVersion, config: backend.config, ...options });
}
