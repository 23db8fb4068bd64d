import type { Pin } from './report.js';
import type { Labels, Params } from './resource.js';

/** One named command of a task. A task given as `argv` has one phase, called `task`. */
export interface Phase {
  readonly name: string;
  readonly argv: readonly string[];
  /** It runs also after a failed phase. Only the last one can, and it is called `finally`. */
  readonly always?: boolean;
}

/** The folder that a task gets a copy of. In a git work tree, ignored files are left out unless included. */
export interface Input {
  /** An absolute path on the controller's machine. */
  readonly dir: string;
  readonly include: readonly string[];
  readonly exclude: readonly string[];
  /** Copy nothing unless `dir` is in a git work tree. It is set when the caller named no folder. */
  readonly gitOnly: boolean;
  /** The copy is a private, whole git repository. */
  readonly git?: boolean;
}

/** A requested artifact as the log holds it, with every default filled in. */
export interface ArtifactSpec {
  /** A file, folder or glob in the workspace. */
  readonly path: string;
  readonly required: boolean;
  /** The limit for each file. */
  readonly maxBytes: number;
  readonly sha256: string | null;
  /** The name of one of the controller's validators. */
  readonly validator: string | null;
}

/** A request as the log holds it: checked, with every default filled in, and with secrets by name only. */
export interface LoggedRequest {
  readonly backend: string;
  /** Empty for an interactive task. */
  readonly phases: readonly Phase[];
  readonly deadlineMs: number;
  readonly lifetimeMs: number;
  readonly input: Input | null;
  readonly artifacts: readonly ArtifactSpec[];
  readonly maxArtifactFiles: number;
  readonly maxArtifactTotalBytes: number;
  readonly maxOutputBytes: number;
  readonly env: Readonly<Record<string, string>>;
  readonly secrets: readonly string[];
  readonly pin: Pin;
  readonly params: Readonly<Record<string, Params>>;
  readonly with: readonly string[];
  readonly tags: Readonly<Record<string, string>>;
  readonly source: string | null;
  readonly retry: boolean;
  // A request that does not use one of the parts below lacks its key, and so equals the same request of format 1.
  /** Patterns of files to leave out of the artifacts. */
  readonly excludedArtifacts?: readonly string[];
  readonly keepLinks?: boolean;
  readonly checkpoint?: { readonly when: 'always' | 'failure'; readonly maxBytes: number };
  /** The run whose checkpoint is the input. `input` is null then. */
  readonly fromRun?: string;
  readonly workdir?: string;
  /** The task belongs to no process, as in every run with no host. It ends after `idleMs` with no call, unless that is null. */
  readonly session?: { readonly idleMs: number | null };
  /** The task's standard input, which is among the run's stored bytes. */
  readonly stdin?: { readonly sha256: string; readonly bytes: number };
}

/** What the chart needs to know of a resource. */
export interface ResourceShape {
  /** The region's name, such as `host`. */
  readonly resource: string;
  /** An `owned` resource is created and deleted; a `shared` one is changed and restored. */
  readonly kind: 'owned' | 'shared';
  readonly dependsOn: readonly string[];
  /** The resources that must be settled before this one is deleted. */
  readonly deleteAfter?: readonly string[];
}

/** One entry of a run's inventory: the resource's identity, and what its provider stated at the time. */
export interface PlannedResource extends ResourceShape {
  readonly name: string;
  readonly idempotencyKey: string;
  readonly scope: string;
  /** Its provider can say which instance answers, so it is bound to that one before its create. */
  readonly namesInstance?: boolean;
  /** It is a host that can send many files in one stream. */
  readonly readsInBulk?: boolean;
  readonly idempotentCreate: boolean;
  readonly oneTimeSecret: boolean;
  readonly readLagMs: number;
  readonly createWindowMs: number | null;
  readonly tries: number;
  readonly microsPerHour: number;
}

/** Everything that is logged before the first create. */
export interface Plan {
  readonly request: LoggedRequest;
  readonly controllerVersion: string;
  readonly attempt: 1 | 2;
  readonly retryOf: string | null;
  /** It was logged for a worker to begin. Format 1 does not say. */
  readonly queued?: boolean;
  /** The name of the machine on which a queued run began. */
  readonly machine?: string;
  /** The input as it was when it was enqueued: an archive among the run's stored bytes, or null if it held nothing. */
  readonly capturedInput?: { readonly sha256: string; readonly bytes: number } | null;
  /** Every resource of the run carries these. */
  readonly labels: Labels;
  /** In epoch milliseconds. */
  readonly expiresAt: number;
  readonly inventory: readonly PlannedResource[];
  readonly lateChargeMicros: number;
  /** The module that defined the backend, where it is known. It is only ever shown, and never loaded. */
  readonly config: string | null;
}

/** An interactive task is the caller's own function or a session, so it has no phases. */
export function isInteractive(request: LoggedRequest): boolean {
  return request.phases.length === 0;
}

/** Whether the task is a function, which lives and dies with one process. */
export function isFunctionTask(request: LoggedRequest): boolean {
  return isInteractive(request) && request.session === undefined;
}

/** The host among these resources. Without one, the task is the caller's own use of them. */
export function hostIn<Shape extends ResourceShape>(inventory: readonly Shape[]): Shape | undefined {
  return inventory.find(({ resource }) => resource === 'host');
}

/** The host and all that it depends on. They are kept while the host may have the only copy of an artifact. */
export function hostAndDependencies(inventory: readonly ResourceShape[]): ReadonlySet<string> {
  const names = new Set(['host']);
  for (const name of names) {
    for (const dependency of inventory.find(({ resource }) => resource === name)?.dependsOn ?? [])
      names.add(dependency);
  }
  return names;
}

export function retryIdOf(runId: string): string {
  return `${runId}-retry`;
}

export function plannedOf(plan: Plan, resource: string): PlannedResource {
  const planned = plan.inventory.find((entry) => entry.resource === resource);
  if (planned === undefined) throw new Error(`The run has no resource called ${resource}`);
  return planned;
}
