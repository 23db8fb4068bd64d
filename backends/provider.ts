import type { Intent, Labels, Params, Resource, Snapshot } from '../events/resource.js';

export type { Intent };

/** What every call gets. */
export interface CallContext {
  /** Aborts when the controller stops waiting for the reply. */
  readonly signal: AbortSignal;
  /** Aborts when the run no longer needs the call. Give up only where you can throw `refused` truthfully. */
  readonly unwanted: AbortSignal;
  /** The request's params for this resource. The sweep passes none. */
  readonly params: Params;
  /** Tells the user of slow work, such as an image pull. It is not logged. */
  progress(text: string): void;
  /** Counts a costly operation, such as `asset.read`, for the controller's `onOperation` hook. */
  count(operation: string, subject: string): void;
}

/** Values for the task that never reach the log, each under the name of an environment variable. */
export interface Secrets {
  readonly env?: Readonly<Record<string, string>>;
  /**
   * The host writes each to a private file outside the workspace, and sets the variable to its path. A host on the
   * controller's machine uses `localPath` instead, where there is one.
   */
  readonly files?: Readonly<Record<string, { readonly content: string; readonly localPath?: string }>>;
}

/** What a listing is asked for: one run's resource, or for the sweep everything of one owner. */
export interface Query {
  readonly labels: Pick<Labels, 'owner'> & Partial<Labels>;
  /** The exact name, when one resource is sought. */
  readonly name?: string;
}

/** One page of a listing. It may hold foreign entries: the controller checks each. */
export interface Page {
  readonly resources: readonly Resource[];
  /** The cursor of the next page, or null on the last. */
  readonly next: string | null;
  /** False if entries may have been skipped. An incomplete listing proves no absence. */
  readonly complete: boolean;
}

/** What any provider states about its API. The controller makes up the rest. */
export interface ProviderTraits {
  /** The endpoint, account or repository, with no secret in it. A resource is only touched through its own scope. */
  readonly scope: string;
  /** The scope that these params select, where they can change it. */
  scopeOf?(params: Params): string;
  /**
   * Names the engine, cluster, machine or account that answers at the scope now, with no secret in the name. Give it
   * wherever one scope can lead to different ones. A resource is bound to it before its create, and no other instance's
   * "not found" counts. It must use no cache that outlives the instance, and have no side effects.
   */
  instance?(context: CallContext): Promise<string>;
  /** How long a new resource may be invisible to reads. Default 0. */
  readonly readLagMs?: number;
  /** How long an unanswered create can still land. Unknown by default. */
  readonly createWindowMs?: number;
  /** Tries for each step. Default 5. */
  readonly tries?: number;
  /** How long the controller waits for a reply, by call. Default 1 minute, and 10 for `stage` and `readFile`. */
  readonly timeoutsMs?: Readonly<Record<string, number>>;
  /** Runs before anything is logged. Throw to refuse the request, such as for a missing image name. */
  check?(params: Params): void | Promise<void>;
}

/** Makes, reads and removes one kind of resource. Throw a `ProviderError` to sort a failure, and never retry. */
export interface Provider extends ProviderTraits {
  /** The same key gives the same resource, even after its deletion. A unique name is not enough. */
  readonly idempotentCreate?: boolean;
  /** The task needs secrets that only the answer to `create` holds. */
  readonly oneTimeSecret?: boolean;
  create(intent: Intent, context: CallContext): Promise<{ readonly id: string; readonly secrets?: Secrets }>;
  /** Null only if the API positively says that it does not exist. Starting, broken and half-deleted are present. */
  inspect(id: string, context: CallContext): Promise<Resource | null>;
  list(query: Query, cursor: string | null, context: CallContext): Promise<Page>;
  /** Removes it if the revision still holds. The answer proves nothing: the controller reads again. */
  delete(id: string, revision: string | null, context: CallContext): Promise<'accepted' | 'not-found'>;
  /** Reads the task's secrets at the moment of use, for a resource that can give them more than once. */
  secrets?(id: string, context: CallContext): Promise<Secrets>;
}

/** Changes something that outlives the run, such as a staging deployment, and puts it back. */
export interface SharedProvider extends ProviderTraits {
  /** Reads the present state: first to be the baseline, while that is still null, and later to check the restore. */
  capture(intent: Intent, baseline: Snapshot | null, context: CallContext): Promise<Capture>;
  change(intent: Intent, baseline: Snapshot, context: CallContext): Promise<void>;
  /** Must be safe to repeat. */
  restore(intent: Intent, baseline: Snapshot, context: CallContext): Promise<void>;
  /** A shell command with no secret in it, with which an operator can restore by hand. */
  manualRestore(baseline: Snapshot, params: Params): string;
}

/** What a read of something shared showed. */
export interface Capture {
  readonly snapshot: Snapshot;
  /** Someone other than this run made the present state. If it is not the baseline, it is left alone. */
  readonly foreign?: boolean;
}
