import type { HostCall, Reply, ResourceCall } from '../events/command.js';
import type { FailureKind } from '../events/errors.js';
import type { ProcessResult } from '../events/report.js';
import type { Intent, Labels } from '../events/resource.js';

/** How one fake provider behaves. */
export interface FakeProvider {
  /** Default true. */
  readonly idempotentCreate?: boolean | undefined;
  readonly readLagMs?: number | undefined;
  readonly createWindowMs?: number | undefined;
  /** Foreign resources with similar names, which are listed first. */
  readonly lookalikes?: number | undefined;
  readonly oneTimeSecret?: boolean | undefined;
  readonly tries?: number | undefined;
  readonly microsPerHour?: number | undefined;
  /** By default, the provider before it. */
  readonly dependsOn?: readonly string[] | undefined;
  readonly deleteAfter?: readonly string[] | undefined;
  /** It says which instance answers, so its resource is bound to that one. */
  readonly namesInstance?: boolean | undefined;
  /** The host has `readFiles`. It sends the files in reverse, and each counts as one `host.readFiles` call for faults. */
  readonly readsInBulk?: boolean | undefined;
  /** It is changed and restored, as a staging deployment is. */
  readonly shared?: boolean | undefined;
  /** Its baseline has two versions at 50%. */
  readonly splitRollout?: boolean | undefined;
}

/** A file that a fake task leaves: its text, a symlink's target, or only its size. */
export type FakeFile = string | { readonly symlink: string } | { readonly bytes: number };

/** A task as the fake host runs it. */
export interface Process {
  readonly startedAt: number;
  readonly endsAt: number;
  readonly result: ProcessResult;
  readonly files: Readonly<Record<string, FakeFile>>;
  readonly output: readonly { readonly stream: 'stdout' | 'stderr'; readonly text: string }[];
}

/** One resource that a create made. It stays in the provider after its deletion, as its idempotency key does. */
export interface FakeResource {
  readonly id: string;
  readonly name: string;
  /** The labels that it was made with. */
  readonly labels: Labels;
  readonly key: string;
  readonly revision: number;
  readonly alive: boolean;
  /** It has passed to another owner. */
  readonly foreign: boolean;
  readonly visibleAt: number;
  /** Until when listings skip it and still call themselves complete. Null if none ever has. */
  readonly unlistedUntil: number | null;
  /** A delete or a restore has reached it. */
  readonly deleted: boolean;
  /** How far a host has been prepared: whether its last handshake was the pinned one, and then whether it has its inputs. */
  readonly prepared: 'no' | 'matched' | 'staged';
  /** When a slow delete takes effect. */
  readonly goneAt: number | null;
  /** How many executes have arrived. Only the first can start the task. */
  readonly executes: number;
  readonly shutOut: boolean;
  readonly process: Process | null;
}

/** A command as it reaches the fake world, with what the world needs of the request. */
export type WorldCall =
  | Exclude<ResourceCall, { call: 'create' | 'list' }>
  | { readonly call: 'create'; readonly intent: Intent }
  | { readonly call: 'list'; readonly name: string | undefined; readonly labels: Partial<Labels> }
  | Extract<HostCall, { call: 'report' | 'finish' | 'stop' | 'readFile' | 'readWorkspace' }>
  /** One file of the stream. */
  | { readonly call: 'readFiles'; readonly id: string; readonly path: string; readonly maxBytes: number }
  | { readonly call: 'handshake' | 'stage' | 'output' | 'exec' | 'writeFile'; readonly id: string }
  | { readonly call: 'execute'; readonly id: string; readonly start: (now: number) => Process }
  | { readonly call: 'listFiles'; readonly id: string; readonly matchers: readonly ((path: string) => boolean)[] };

/** The ground truth at one provider. The fake world is one of these for each resource. */
export interface FakeProviderState {
  readonly resource: string;
  readonly traits: FakeProvider;
  readonly created: readonly FakeResource[];
  /** Calls whose caller has given up, and which will take effect all the same. */
  readonly late: readonly { readonly call: WorldCall; readonly landsAt: number }[];
  readonly foreignDeleted: number;
  /** Deletes that came with no revision. */
  readonly unguardedDeletes: number;
}

export type World = Readonly<Record<string, FakeProviderState>>;

/** What a call did, and what its caller sees. */
export interface Answer {
  readonly provider: FakeProviderState;
  readonly reply: Reply;
}

export function emptyProviderState(resource: string, traits: FakeProvider): FakeProviderState {
  return { resource, traits, created: [], late: [], foreignDeleted: 0, unguardedDeletes: 0 };
}

export function changed(
  provider: FakeProviderState,
  target: FakeResource,
  change: Partial<FakeResource>,
): FakeProviderState {
  return {
    ...provider,
    created: provider.created.map((other) => (other === target ? { ...target, ...change } : other)),
  };
}

export function failure(provider: FakeProviderState, kind: FailureKind, message: string): Answer {
  return { provider, reply: { kind: 'failed', error: { kind, message } } };
}

/** The living resource that a call is about, if there is one. */
export function targetOf({ created }: FakeProviderState, call: WorldCall): FakeResource | undefined {
  if ('id' in call) return created.find(({ id, alive }) => alive && id === call.id);
  if (call.call === 'identify') return undefined;
  const name = 'intent' in call ? call.intent.name : call.name;
  return created.find((target) => target.alive && target.name === name);
}
