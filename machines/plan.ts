import { badRequest } from '../events/errors.js';
import { defaults } from '../events/limits.js';
import { policy } from '../events/policy.js';
import type { ArtifactSpec, LoggedRequest, Plan, PlannedResource } from '../events/request.js';
import type { Labels } from '../events/resource.js';
import { defaultResources } from './chart.js';
import { orderInventory } from './inventory.js';

/** What a plan is made from. Whatever is left out gets the default that a controller would give it. */
export interface PlanOptions {
  readonly runId: string;
  readonly owner: string;
  /** In epoch milliseconds. The lifetime starts here. */
  readonly now: number;
  readonly request: Partial<Omit<LoggedRequest, 'artifacts'>> &
    Pick<LoggedRequest, 'phases'> & {
      readonly artifacts?: readonly (Partial<ArtifactSpec> & Pick<ArtifactSpec, 'path'>)[];
    };
  /** By default a key, a host and a runner, whose providers state nothing. */
  readonly resources?: readonly (Partial<PlannedResource> & Pick<PlannedResource, 'resource'>)[];
  readonly controllerVersion?: string;
  readonly retryOf?: string | null;
  readonly queued?: boolean;
  readonly lateChargeMicros?: number;
  readonly config?: string;
}

export function withDefaults(given: PlanOptions['request']): LoggedRequest {
  const { excludedArtifacts, keepLinks, checkpoint, fromRun, workdir, stdin, session } = given;
  const deadlineMs = given.deadlineMs ?? defaults.deadlineMs;
  const artifacts = (given.artifacts ?? []).map(
    ({
      path,
      required = true,
      maxBytes = defaults.maxArtifactBytes,
      sha256 = null,
      validator = null,
    }): ArtifactSpec => ({
      path,
      required,
      maxBytes,
      sha256,
      validator,
    }),
  );
  return {
    backend: given.backend ?? 'custom',
    phases: given.phases,
    deadlineMs,
    lifetimeMs: given.lifetimeMs ?? deadlineMs + defaults.lifetimeMarginMs,
    input: given.input ?? null,
    artifacts,
    maxArtifactFiles: given.maxArtifactFiles ?? defaults.maxArtifactFiles,
    maxArtifactTotalBytes:
      given.maxArtifactTotalBytes ??
      Math.max(defaults.maxArtifactTotalBytes, ...artifacts.map(({ maxBytes }) => maxBytes)),
    maxOutputBytes: given.maxOutputBytes ?? defaults.maxOutputBytes,
    env: given.env ?? {},
    secrets: given.secrets ?? [],
    pin: given.pin ?? {},
    params: given.params ?? {},
    with: given.with ?? [],
    tags: given.tags ?? {},
    source: given.source ?? null,
    retry: given.retry ?? false,
    ...(excludedArtifacts?.length && { excludedArtifacts }),
    ...(keepLinks && { keepLinks }),
    ...(checkpoint && { checkpoint }),
    ...(fromRun && { fromRun }),
    ...(workdir && { workdir }),
    ...(stdin && { stdin }),
    ...(session && { session }),
  };
}

/** The data of a run's first event, `run.requested`: the request, and each resource's name, key and labels. */
export function createPlan(options: PlanOptions): Plan {
  const { runId, owner, now, controllerVersion = 'custom', retryOf = null, lateChargeMicros = 0 } = options;
  const resources: NonNullable<PlanOptions['resources']> = options.resources ?? defaultResources;
  const hasHost = resources.some(({ resource }) => resource === 'host');
  if (!hasHost && options.request.phases.length > 0)
    throw badRequest('A command needs a resource called "host" to run in.');
  const request = withDefaults(hasHost ? options.request : { ...options.request, session: { idleMs: null } });
  const expiresAt = now + request.lifetimeMs;
  const labels: Labels = { owner, run: runId, expiry: String(Math.ceil(expiresAt / 1000)) };

  const inventory = resources.map((given): PlannedResource => {
    const name = given.name ?? `${owner}-${runId}-${given.resource}`;
    return {
      resource: given.resource,
      kind: given.kind ?? 'owned',
      dependsOn: given.dependsOn ?? [],
      deleteAfter: given.deleteAfter ?? [],
      name,
      idempotencyKey: given.idempotencyKey ?? `${name}-${expiresAt}`,
      scope: given.scope ?? given.resource,
      namesInstance: given.namesInstance ?? false,
      ...(given.readsInBulk && { readsInBulk: true }),
      idempotentCreate: given.idempotentCreate ?? false,
      oneTimeSecret: given.oneTimeSecret ?? false,
      readLagMs: given.readLagMs ?? 0,
      createWindowMs: given.createWindowMs ?? null,
      tries: given.tries ?? policy.tries,
      microsPerHour: given.microsPerHour ?? 0,
    };
  });
  const attempt = retryOf === null ? 1 : 2;
  return {
    request,
    controllerVersion,
    attempt,
    retryOf,
    queued: options.queued ?? false,
    labels,
    expiresAt,
    inventory: orderInventory(inventory),
    lateChargeMicros,
    config: options.config ?? null,
  };
}
