import type { FailureKind } from './errors.js';
import type { FileEntry, Handshake, Report, Staged } from './report.js';
import type { Intent, Resource, Snapshot } from './resource.js';

/** A call to a resource's provider. A shared resource has `capture`, `change` and `restore` in place of the others. */
export type ResourceCall = {
  /** The instance that the resource is bound to. No other may create it, or show it absent. */
  readonly instance?: string;
} & (
  | { readonly call: 'identify' }
  | { readonly call: 'create' | 'list'; readonly intent: Intent }
  | { readonly call: 'capture'; readonly intent: Intent; readonly baseline: Snapshot | null }
  | { readonly call: 'change' | 'restore'; readonly intent: Intent; readonly baseline: Snapshot }
  | { readonly call: 'inspect'; readonly id: string }
  | { readonly call: 'delete'; readonly id: string; readonly revision: string | null }
);

/** One file to read from a host. */
export interface WantedFile {
  readonly path: string;
  readonly maxBytes: number;
  /** The indexes, in the request, of the artifacts that this file matched. */
  readonly specs: readonly number[];
}

/** A call that only a host takes. */
export type HostCall = { readonly id: string } & (
  | { readonly call: 'handshake' | 'stage' | 'execute' | 'listFiles' }
  | { readonly call: 'report'; readonly waitMs: number }
  | { readonly call: 'finish'; readonly exitCode: number }
  /** Asks whether one of a session's commands still runs. */
  | { readonly call: 'command'; readonly commandId: string }
  | { readonly call: 'stop'; readonly unstartedOnly: boolean }
  | ({ readonly call: 'readFile' } & WantedFile)
  /** Each file gets an `entry` reply as it arrives, and one more reply ends the call. */
  | {
      readonly call: 'readFiles';
      readonly files: readonly (WantedFile & { readonly item: number })[];
      readonly maxTotalBytes: number;
    }
  | { readonly call: 'readWorkspace'; readonly maxBytes: number }
);

/** A call for a driver to make to the provider of `resource`. A region has at most one in flight. */
export type Command = { readonly region: string; readonly resource: string } & (ResourceCall | HostCall);

/** The task's and the artifacts' regions call the host. A resource's region calls its own provider. */
export function isHostCall(command: Command): command is Command & HostCall {
  return command.region === 'task' || command.region === 'artifacts';
}

/** The name of a call to a provider or a host. `exec` and `writeFile` come only from an interactive task's function. */
export type CallName = Command['call'] | 'exec' | 'writeFile';

const effects: ReadonlySet<CallName> = new Set([
  'create',
  'change',
  'delete',
  'restore',
  'stage',
  'execute',
  'finish',
  'stop',
]);

/** Whether a call changes the world, and so must wait until its intent is committed. */
export function changesWorld(call: CallName): boolean {
  return effects.has(call);
}

/** A call that failed, with known secrets removed from the message. */
export interface Failure {
  readonly kind: FailureKind;
  readonly message: string;
  readonly retryAfterMs?: number;
  /** The driver held the call back, in an outage that it knew of. */
  readonly unsent?: boolean;
}

/** Why a file is not among the saved artifacts. */
export type MissingReason =
  'not-run' | 'not-found' | 'too-large' | 'not-a-plain-file' | 'unreadable' | 'rejected' | 'unreachable';

/** What came back from a command. `interpret` says what it means. An `entry` is one file of `readFiles`, which goes on. */
export type Reply = CallReply | { readonly kind: 'entry'; readonly item: number; readonly reply: FileReply };

/** A reply that ends its call. */
type CallReply =
  | { readonly kind: 'failed'; readonly error: Failure }
  /** For `create` and `change`. `hasSecrets`: the answer held secrets, which now live in the driver's memory only. */
  | { readonly kind: 'created'; readonly id: string; readonly hasSecrets: boolean }
  | { readonly kind: 'identified'; readonly instance: string }
  /** In a read's reply, `instance` is the one that answered. It is needed where the command names one. */
  | { readonly kind: 'inspected'; readonly resource: Resource | null; readonly instance?: string }
  /** Every page of a listing. */
  | {
      readonly kind: 'listed';
      readonly resources: readonly Resource[];
      readonly complete: boolean;
      readonly instance?: string;
    }
  /** For `delete` and `restore`. */
  | { readonly kind: 'deleted'; readonly found: boolean }
  | {
      readonly kind: 'captured';
      readonly snapshot: Snapshot;
      readonly foreign: boolean;
      readonly manualRestore: string;
      readonly instance?: string;
    }
  | { readonly kind: 'handshake'; readonly handshake: Handshake }
  /** `existing` has the SHA-256 of each input file that an artifact names. */
  | { readonly kind: 'staged'; readonly staged: Staged; readonly existing?: Readonly<Record<string, string>> }
  /** For `execute`, `finish` and `report`. */
  | { readonly kind: 'report'; readonly report: Report }
  /** `ending` is null while the command runs. One that the host never got has neither a code nor a signal. */
  | {
      readonly kind: 'command';
      readonly ending: { readonly exitCode: number | null; readonly signal: string | null } | null;
    }
  | { readonly kind: 'stopped'; readonly shutOut: boolean }
  /** The matches of each of the request's artifacts, in order. */
  | { readonly kind: 'files'; readonly matches: readonly (readonly FileEntry[])[] }
  /** For `readFile` and `readWorkspace`. */
  | {
      readonly kind: 'file';
      readonly bytes: number;
      /** Of the bytes as they arrived and were stored. */
      readonly sha256: string;
      readonly sourceSha256: string;
      /** What a validator objected to, if one did. */
      readonly objection: string | null;
      /** What a checkpoint could not hold. */
      readonly leftOut?: string;
    }
  | { readonly kind: 'fileRefused'; readonly reason: 'not-found' | 'too-large' | 'not-a-plain-file' }
  | { readonly kind: 'streamEnded' };

/** What became of one file. */
export type FileReply = Extract<CallReply, { kind: 'file' | 'fileRefused' | 'failed' }>;
