import type { CallName, MissingReason } from '../events/command.js';
import type { FailureKind } from '../events/errors.js';
import type { EventType } from '../events/event.js';
import type { Report, Staged } from '../events/report.js';
import type { Phase } from '../events/request.js';
import type { Json, Snapshot } from '../events/resource.js';

/** One value for each resource of a run. A run from `acquire` has no `host`, though the type always names one. */
type ByResource<Name extends string, Value> = { readonly host: Value } & { readonly [N in Name]: Value };

/** The later event that made an error harmless, such as a read that showed the resource gone. */
export interface Resolution {
  readonly at: string;
  readonly type: EventType;
}

/** A call that failed. It stays in the record for good. */
export interface RecordedError {
  readonly at: string;
  readonly call: CallName;
  readonly kind: FailureKind;
  readonly message: string;
  readonly resolvedBy: Resolution | null;
}

/** What one read showed. `unknown` proves nothing. */
export interface Observation {
  readonly at: string;
  readonly saw: 'present' | 'absent' | 'unknown';
}

/** What the task did. */
export interface TaskRecord {
  readonly outcome: 'success' | 'failure' | 'cancelled' | 'unresolved' | null;
  readonly reason:
    | 'idle'
    | 'exit-code'
    | 'killed'
    | 'timeout'
    | 'integrity'
    | 'sandbox-unavailable'
    | 'platform-loss'
    | 'no-report'
    | null;
  readonly detail: string | null;
  /** The task's exit code. It is null after a timeout, even if the process gave one. */
  readonly exitCode: number | null;
  readonly signal: string | null;
  readonly outOfMemory: boolean;
  /** An interactive task's function threw an error of its own. `detail` has its message. */
  readonly threw: boolean;
  /** How long the task ran. After a timeout, it is exactly the deadline. */
  readonly durationMs: number | null;
  readonly retryable: boolean;
  /**
   * Whether the outcome can be relied on. False until there is one, and if the host's report was missing or invalid.
   */
  readonly trusted: boolean;
  /** The run was cancelled after this outcome, so it is not retried. */
  readonly cancelledLate: boolean;
  /** The phases that began. The task ended in the last one. */
  readonly phases: readonly { readonly name: string; readonly durationMs: number }[];
  /** The phase that failed first or timed out, if the host named it. */
  readonly failedPhase: string | null;
  readonly containment: 'complete' | 'best-effort' | null;
  /** When the host was created, when its handshake matched, and when the task completed. */
  readonly readiness: {
    readonly createdAt: string | null;
    readonly handshakeAt: string | null;
    readonly completedAt: string | null;
  };
  readonly input: Staged | null;
  readonly startedAt: string | null;
  /** How many commands and writes an interactive task sent. One that is sent again under its id counts once. */
  readonly commands: number;
  /** It is a session that is open for calls, or a run with no host whose resources are in use. */
  readonly parked: boolean;
  /** What a session was finished with. */
  readonly result: Json;
  /** A report that came after the outcome. It changes nothing. */
  readonly lateReport: Report | null;
  readonly errors: readonly RecordedError[];
}

/** One file, or one artifact that gave no file. */
export interface ArtifactItem {
  readonly path: string;
  readonly required: boolean;
  readonly status: 'pending' | 'collected' | 'missing';
  readonly reason: MissingReason | null;
  readonly detail: string | null;
  /**
   * The file's size, with its hash below. For a `rejected` file, they describe the refused bytes, which stay stored.
   */
  readonly bytes: number | null;
  readonly sha256: string | null;
  /** A file's permission bits, without set-id bits. Null where the host does not say. */
  readonly mode: number | null;
  /** Where it points, if it was saved as a symlink. It has no bytes then. */
  readonly link: string | null;
  /** The input had the same bytes at this path, so the task may never have written it. */
  readonly unchanged: boolean;
  /** The path that it comes to in the workspace, if it is a symlink or lies behind one. */
  readonly realPath: string | null;
}

/** Which results were saved. */
export interface ArtifactsRecord {
  readonly status: 'pending' | 'complete' | 'missing';
  /** The host is being kept, since it may have the only copy. */
  readonly held: boolean;
  /** An operator gave up the files that were not saved. */
  readonly abandoned: boolean;
  readonly items: readonly ArtifactItem[];
  /** The saved folders that hold nothing. */
  readonly emptyFolders: readonly string[];
  /** The whole workspace as a tar archive, which is required. Null if the run is not to save one. */
  readonly checkpoint: ArtifactItem | null;
  readonly errors: readonly RecordedError[];
}

/** `present` and `unconfirmed` are open, `written-off` is closed without proof, and the rest are settled. */
export type ResourceStatus =
  | 'present'
  | 'unconfirmed'
  | 'removed'
  | 'absent'
  | 'not-created'
  | 'not-attempted'
  | 'absent-after-expiry'
  | 'restored'
  | 'written-off';

/** What became of one resource. */
export interface ResourceRecord {
  readonly id: string | null;
  readonly name: string;
  readonly scope: string;
  /** The engine, cluster or account that it is bound to, where its provider names one. */
  readonly instance: string | null;
  readonly status: ResourceStatus;
  readonly lastSeen: Observation['saw'];
  /** The resource is open, and nothing more is tried until `cleanup` or a worker wakes the run. */
  readonly resting: boolean;
  /** The resources that must be settled before it is deleted, while it waits for them. */
  readonly waitingFor: readonly string[];
  /** The last read showed another owner's name or labels. */
  readonly foreign: boolean;
  /** Why the resource rests or was skipped, or the operator's reason for a write-off. */
  readonly detail: string | null;
  /** Every create and delete that was sent. */
  readonly attempts: readonly { readonly at: string; readonly call: CallName }[];
  readonly observations: readonly Observation[];
  readonly errors: readonly RecordedError[];
  /** For a shared resource: what it is restored to, and a command that does so by hand. */
  readonly baseline: Snapshot | null;
  readonly manualRestore: string | null;
}

/** Whether each resource is really gone. */
export interface CleanupRecord<Name extends string = string> {
  readonly status: 'verified' | 'unresolved' | 'written-off';
  /** An optional resource that the request did not ask for has no entry. */
  readonly resources: ByResource<Name, ResourceRecord>;
}

/** What the run cost, in millionths of a currency unit. */
export interface UsageRecord<Name extends string = string> {
  readonly status: 'estimated' | 'pending' | 'reconciled';
  readonly provisional: boolean;
  /** What the run would cost if every resource lasted for the whole lifetime. */
  readonly modelledMaxMicros: number;
  readonly reservation: { readonly status: 'held' | 'released'; readonly micros: number };
  readonly lateCharges: { readonly status: 'held' | 'released'; readonly micros: number };
  /** Each resource's lifetime and cost, from its first create to the read that showed it gone. Null until known. */
  readonly resources: ByResource<Name, { readonly lifetimeMs: number | null; readonly observedMicros: number | null }>;
  readonly observedMicros: number;
  readonly billedMicros: number | null;
  /** What the run counts for against a budget now. */
  readonly committedMicros: number;
  /** The measurements that are missing, such as `bill` and `host.lifetime`. */
  readonly missing: readonly string[];
}

/** A summary of the run in fixed words. It holds no id, path or error text, so it is safe to upload. */
export interface Verdict {
  readonly workload: 'none' | 'timeout' | 'integrity' | 'other' | 'unknown';
  readonly evidence: 'passed' | 'failed' | 'unknown';
  readonly recovery: 'complete' | 'incomplete' | 'unknown';
}

/** Something that an operator can run to move a resting region on. */
export interface NextStep {
  readonly region: string;
  readonly do: 'cleanup' | 'resolve-attempt' | 'abandon-artifacts' | 'write-off';
  readonly command: string;
  /** The command will not work before this time. */
  readonly notBefore: string | null;
  readonly why: string;
}

/** The four independent answers about a run. It is derived from the events alone. */
export interface RunRecord<Name extends string = string> {
  readonly runId: string;
  readonly attempt: 1 | 2;
  readonly retryOf: string | null;
  readonly controllerVersion: string;
  readonly backend: string;
  /** What the task runs. An `argv` is one phase, called `task`. A function and a session have none. */
  readonly command: readonly Phase[];
  /** The machine on which a queued run began. Null until then, and for a run that was never queued. */
  readonly machine: string | null;
  readonly source: string | null;
  readonly tags: Readonly<Record<string, string>>;
  readonly requestedAt: string;
  readonly updatedAt: string;
  readonly expiresAt: string;
  readonly deadlineMs: number;
  readonly phase:
    | 'planned'
    | 'creating'
    | 'ready'
    | 'running'
    | 'exporting'
    | 'cleanup-pending'
    | 'needs-reconciliation'
    | 'complete'
    | 'failed';
  readonly task: TaskRecord;
  readonly artifacts: ArtifactsRecord;
  readonly cleanup: CleanupRecord<Name>;
  readonly usage: UsageRecord<Name>;
  readonly verdict: Verdict;
  /** What to run for each resting region, most useful first. */
  readonly next: readonly NextStep[];
}
