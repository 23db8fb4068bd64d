/** One event as it is kept: text that is never rewritten, and the hash that chains it to the one before. */
export interface Entry {
  /** From 1, with no gaps. */
  readonly seq: number;
  readonly body: string;
  readonly hash: string;
}

/** What the controller says of a run with each append, so that listing and admission never scan the log. */
export interface Summary {
  readonly backend: string;
  /** Cleanup is neither verified nor written off. */
  readonly open: boolean;
  /** Open, and no region can move: it needs reconciliation. */
  readonly resting: boolean;
  /** When a run that has no driver is next worth driving, in epoch milliseconds. Null if it is closed or driven. */
  readonly dueAt: number | null;
  /** Until when the run is left to the worker that is to come for it. Null if none is. Format 1 lacks it. */
  readonly queuedUntil?: number | null;
  /** Until when it is a session that needs no driver. */
  readonly parkedUntil?: number;
  /** How many bytes of output were kept, if the driver that wrote this has copied the output to its end. */
  readonly outputBytes?: number;
  /** The scope of each create that was given up on and is still unconfirmed. */
  readonly unconfirmedScopes: readonly string[];
  /** What the run counts for against the budget. */
  readonly committedMicros: number;
}

/** A driver's hold on a run. */
export interface Lease {
  /** Opaque to the store. One holder has many runs. */
  readonly holder: string;
  readonly ttlMs: number;
}

/** The conditions for a new run. The store checks them in the transaction of its first append. */
export interface Admission {
  readonly scopes: readonly string[];
  /** Refuse if more runs than this have an unconfirmed create in any one of the scopes. Null lifts the rule. */
  readonly maxUnconfirmed: number | null;
  /** Refuse if the `committedMicros` of all runs, this one included, would exceed it. */
  readonly budgetMicros: number | null;
}

/** Entries for one stream, stored together or not at all. */
export interface Append {
  /** A run's id. A stream whose id starts with `$`, such as a sweep's, is no run, and has no summary. */
  readonly stream: string;
  /** At least one. The first must follow the stream's head, or the answer is `conflict`. */
  readonly entries: readonly Entry[];
  readonly summary: Summary | null;
  /** Replaces the stream's lease. Null releases it. */
  readonly lease: Lease | null;
  readonly admission?: Admission;
}

/** Whether an append was stored. `conflict` comes before either refusal. */
export type AppendResult =
  | { readonly status: 'committed' }
  | { readonly status: 'conflict' }
  | { readonly status: 'unconfirmed-create'; readonly scope: string; readonly runIds: readonly string[] }
  | { readonly status: 'over-budget'; readonly committedMicros: number };

/** Where a stream ends. It is kept apart from the entries, so that a removed tail is noticed. */
export interface Head {
  readonly stream: string;
  readonly seq: number;
  readonly hash: string;
  readonly summary: Summary | null;
  /** `expired` is judged by the store's own clock. */
  readonly lease: { readonly holder: string; readonly expired: boolean } | null;
  readonly cancelRequested: boolean;
}

/** Which heads to list. The time taken depends on the size of the answer, not of the store. */
export interface HeadQuery {
  /** `open` and `runs` leave out the streams that are not runs. */
  readonly of: 'open' | 'runs' | 'streams';
  readonly prefix?: string;
  /** Continue after this stream, the last of the page before. */
  readonly after?: string;
  readonly limit: number;
  // The rest only saves time. A store may ignore it, or list more runs than fit, but must leave out none that does.
  /** Only runs whose request has all of these tags. */
  readonly tags?: Readonly<Record<string, string>>;
  /** Only runs that have failed. */
  readonly failed?: boolean;
  /** Only runs that were requested at this time or later, in epoch milliseconds. */
  readonly since?: number;
}

/** A stretch of the log of all streams. */
export interface LogPage {
  readonly entries: readonly (Entry & { readonly stream: string })[];
  /** Opaque. Reading on from it misses nothing and repeats nothing, whatever was being committed at the time. */
  readonly cursor: string | null;
}

/** The bytes that belong to runs: artifacts by hash, and the task's output. */
export interface Blobs {
  /** Streams, hashes once and makes durable. It overwrites nothing, and keeps nothing if `bytes` throws. */
  put(runId: string, bytes: AsyncIterable<Uint8Array>): Promise<{ readonly sha256: string; readonly bytes: number }>;
  /** Throws `not-found` if the bytes are not there. */
  get(runId: string, sha256: string): AsyncIterable<Uint8Array>;
  /** Replaces the run's kept output in one step. */
  putOutput(runId: string, bytes: Uint8Array): Promise<void>;
  getOutput(runId: string): Promise<Uint8Array | null>;
  /** Removes all of a run's bytes, and says how many there were. */
  remove(runId: string): Promise<number>;
  /** Throws `store-unavailable` if bytes could not be kept. It is called before each run creates anything, so it must be cheap. */
  check?(): Promise<void>;
  /** The folder on this machine that holds them, if there is one. A queued run's input leaves it out. */
  readonly folder?: string;
}

/** The append-only log. A store that cannot work throws a `CloseoutError`: `store-unavailable` or `store-too-new`. */
export interface Store {
  /** An id made when the store was: the default owner label. */
  owner(): Promise<string>;
  /** Resolves once durable. Appends made in one tick share a commit, and each has its own result. */
  append(append: Append): Promise<AppendResult>;
  /** A stream's entries after `afterSeq`, in order. A store may stop after `limit` of them. */
  read(stream: string, afterSeq?: number, limit?: number): Promise<readonly Entry[]>;
  head(stream: string): Promise<Head | null>;
  /** Newest stream first. */
  heads(query: HeadQuery): Promise<readonly Head[]>;
  /** The ids of streams that have entries and no head. Only damage leaves any. */
  headless(): Promise<readonly string[]>;
  /** Entries of all streams, each stream's in order. A null cursor is the beginning. */
  scan(cursor: string | null, limit: number): Promise<LogPage>;
  /** Extends every lease of this holder. */
  renew(lease: Lease): Promise<void>;
  /** Gives up one lease without an append, if this holder still has it. */
  release(stream: string, holder: string): Promise<void>;
  /** Leaves a note for the run's driver, since only the driver may append. */
  requestCancel(runId: string): Promise<void>;
  /** The runs of this holder that have such a note. It writes nothing, and is called several times a second. */
  cancelRequests(holder: string): Promise<readonly string[]>;
  readonly blobs: Blobs;
  /** Waits for appends under way. Any later call throws. */
  close(): Promise<void>;
}
