import type { CallName, Failure, MissingReason } from './command.js';
import type { Handshake, ProcessResult, Report, Staged } from './report.js';
import type { Plan } from './request.js';
import type { Snapshot } from './resource.js';

/** The version of the stored format. Every event carries it. */
export const formatVersion = 1;

type Empty = Readonly<Record<string, never>>;
type Named<Data = unknown> = { readonly name: string } & Data;
type Sent = { readonly call: CallName };
type Failed = Sent & { readonly error: Failure };
type Explained = { readonly detail: string };

/** One file that a listing found, or one artifact that matched nothing. */
export interface ListedItem {
  readonly path: string;
  /** The indexes, in the request, of the artifacts that it matched. */
  readonly specs: readonly number[];
  readonly required: boolean;
  /** Set if the item is refused without being read. */
  readonly reason: MissingReason | null;
}

/** The data of each type of event. The set is closed: a resource's name is data, and never part of a type. */
export interface EventData {
  'run.requested': Plan;
  'run.resumed': { readonly controllerVersion: string };
  'run.cancelledLate': Empty;

  'resource.skipped': Named<Explained>;
  'resource.captured': Named<{ readonly baseline: Snapshot; readonly manualRestore: string }>;
  'resource.createSent': Named<Sent>;
  'resource.created': Named<{ readonly id: string; readonly hasSecrets: boolean }>;
  'resource.createRejected': Named<Failed>;
  'resource.createUnanswered': Named<Failed>;
  'resource.createDropped': Named<Explained>;
  'resource.readSent': Named<Sent>;
  'resource.probeSent': Named<Sent>;
  'resource.readFailed': Named<Failed>;
  'resource.adopted': Named<{ readonly id: string }>;
  'resource.uncovered': Named<{ readonly id: string }>;
  'resource.searchedEmpty': Named;
  'resource.ruledOut': Named;
  'resource.seenPresent': Named<{ readonly revision: string | null }>;
  'resource.stillPresent': Named;
  'resource.seenForeign': Named;
  'resource.notYetVisible': Named;
  'resource.seenAbsent': Named;
  'resource.deleteSent': Named<Sent & { readonly revision: string | null }>;
  'resource.deleteAccepted': Named;
  'resource.deleteMissed': Named;
  'resource.deleteRejected': Named<Failed>;
  'resource.deleteUnanswered': Named<Failed>;
  'resource.gaveUp': Named<Explained>;
  'resource.woken': Named;
  'resource.resolveRequested': Named;
  'resource.writtenOff': Named<{ readonly reason: string }>;

  'task.readSent': Sent;
  'task.callFailed': Failed;
  'task.handshakeMatched': { readonly handshake: Handshake };
  'task.stageSent': Sent;
  'task.staged': Staged;
  'task.executeSent': Sent;
  'task.commandSent': { readonly command: number } & (
    | { readonly argv: readonly string[] }
    | { readonly writes: string }
  );
  'task.commandEnded': {
    readonly command: number;
    readonly exitCode: number | null;
    readonly signal: string | null;
    readonly error: string | null;
  };
  'task.seenRunning': Empty;
  'task.seenUnstarted': Empty;
  'task.stopSent': Sent;
  'task.gaveUp': Explained;
  'task.waitEnded': Empty;
  'task.succeeded': { readonly result: ProcessResult };
  'task.failed': { readonly reason: 'exit-code' | 'killed' | 'integrity'; readonly result: ProcessResult };
  'task.timedOut': { readonly result: ProcessResult };
  'task.overran': Empty;
  'task.unavailable': Explained;
  'task.unresolved': Explained & { readonly cause: 'host-gone' | 'invalid-report' | 'no-report' };
  'task.cancelled': Empty;
  'task.answeredLate': Sent & { readonly report: Report | null; readonly error: Failure | null };

  'artifacts.stopSent': Sent;
  'artifacts.stopped': { readonly shutOut: boolean };
  'artifacts.readSent': Sent;
  'artifacts.callFailed': Failed;
  'artifacts.listed': { readonly items: readonly ListedItem[] };
  'artifacts.collected': { readonly item: number; readonly bytes: number; readonly sha256: string };
  'artifacts.refused': {
    readonly item: number;
    readonly reason: MissingReason;
    readonly detail: string | null;
    /** Set where bytes were read. They stay in the store, in quarantine. */
    readonly bytes: number | null;
    readonly sha256: string | null;
  };
  'artifacts.gaveUp': Explained;
  'artifacts.woken': Empty;
  'artifacts.abandoned': Empty;
  'artifacts.completed': { readonly unsaved: 'not-run' | 'unreachable' };
  'artifacts.missed': { readonly unsaved: 'not-run' | 'unreachable' };

  'usage.released': Empty;
  'usage.reconciled': { readonly billedMicros: number };
}

export type EventType = keyof EventData;

/** An event that has not been given its time. */
export type NewEvent = { [T in EventType]: { readonly type: T; readonly data: EventData[T] } }[EventType];

/** An event with its time, in ISO 8601 and UTC. It is all that `step` and the projections need. */
export type TimedEvent = NewEvent & { readonly at: string };

/** One region's move. */
export interface Transition {
  readonly region: string;
  readonly from: string;
  readonly to: string;
}

/** An event as the log gives it back. */
export type RunEvent = TimedEvent & {
  readonly v: number;
  readonly runId: string;
  /** From 1, with no gaps. */
  readonly seq: number;
  readonly transitions: readonly Transition[];
  readonly hash: string;
};

/** The events of one kind of region. */
export type EventOf<Kind extends 'resource' | 'task' | 'artifacts', Event = NewEvent> = Extract<
  Event,
  { readonly type: `${Kind}.${string}` }
>;

export function isOf<Kind extends 'resource' | 'task' | 'artifacts', Event extends NewEvent>(
  kind: Kind,
  event: Event,
): event is EventOf<Kind, Event> {
  return event.type.startsWith(kind);
}
