import type { CallName, Command, Failure, MissingReason } from './command.js';
import type { Handshake, ProcessResult, Report, Staged } from './report.js';
import type { Plan } from './request.js';
import type { Json, Snapshot } from './resource.js';

/** The version of the stored format. Every event carries it. */
export const formatVersion = 2;

type Empty = Readonly<Record<string, never>>;
type Named<Data = unknown> = { readonly name: string } & Data;
type Sent = { readonly call: Command['call'] };
type Failed<Call = Command['call']> = { readonly call: Call; readonly error: Failure };
type Explained = { readonly detail: string };

/** One file that a listing found, or one artifact that matched nothing. */
export interface ListedItem {
  readonly path: string;
  /** The indexes, in the request, of the artifacts that it matched. */
  readonly specs: readonly number[];
  readonly required: boolean;
  /** Set if the item is refused without being read. */
  readonly reason: MissingReason | null;
  readonly detail?: string;
  readonly mode?: number;
  /** It is a symlink to this, and is saved without being read. */
  readonly link?: string;
  /** Where its bytes are, if its path leads through a symlink. */
  readonly realPath?: string;
  /** It is the whole workspace. It comes last. */
  readonly checkpoint?: boolean;
}

/** What a type of event means, as a sentence. `data` exists only for the compiler. */
type Meaning<Data> = string & { readonly data?: Data };

function holds<Data>(meaning: string): Meaning<Data> {
  return meaning;
}

/**
 * Every type of event in a run's stream, with its data and its meaning. The set is closed: a resource's name is data,
 * and never part of a type.
 */
export const eventTypes = {
  'run.requested': holds<Plan>('The request, the inventory and the reservation were logged'),
  'run.resumed': holds<{
    readonly controllerVersion: string;
    readonly queued?: boolean;
    /** It begins a queued run, whose plan takes these from the driver's own machine and backend. */
    readonly placement?: Required<Pick<Plan, 'machine' | 'inventory' | 'config'>> & Pick<Plan['request'], 'pin'>;
  }>('A new driver took over, so every call in flight is unanswered'),
  'run.cancelledLate': holds<Empty>(
    'The run was cancelled after its outcome. The teardown goes on, and there is no retry',
  ),

  'resource.skipped': holds<Named<Explained>>('It will not be created or changed'),
  'resource.bound': holds<Named<{ readonly instance: string }>>('The instance that will hold it was logged'),
  'resource.captured': holds<Named<{ readonly baseline: Snapshot; readonly manualRestore: string }>>(
    'The baseline of a shared resource was logged',
  ),
  'resource.createSent': holds<Named<Sent>>('A create or a change was sent'),
  'resource.created': holds<Named<{ readonly id: string; readonly hasSecrets: boolean }>>('The provider gave its id'),
  'resource.createRejected': holds<Named<Failed>>('The create was refused or put off, so nothing happened'),
  'resource.createUnanswered': holds<Named<Failed>>('The create got no clear answer, and may have happened'),
  'resource.createDropped': holds<Named<Explained>>('The create will not be sent again'),
  'resource.readSent': holds<Named<Sent>>('A read was sent'),
  'resource.probeSent': holds<Named<Sent>>('A host call failed, so the host is read'),
  'resource.readFailed': holds<Named<Failed>>('The read proved nothing'),
  'resource.adopted': holds<Named<{ readonly id: string }>>('A search found it'),
  'resource.uncovered': holds<Named<{ readonly id: string }>>('The search that was to retire the create found it'),
  'resource.searchedEmpty': holds<Named>('A search found nothing, which does not settle the create'),
  'resource.ruledOut': holds<Named>('Complete searches found nothing, and no create can land now'),
  'resource.seenPresent': holds<Named<{ readonly revision: string | null }>>(
    'A read showed it, with our name and labels',
  ),
  'resource.stillPresent': holds<Named>('A read showed it while an accepted delete has time to work'),
  'resource.seenForeign': holds<Named>('A read showed it under another name or other labels'),
  'resource.notYetVisible': holds<Named>('A read did not show it, too soon after its creation to count'),
  'resource.seenAbsent': holds<Named>('A read showed that it is gone, or restored'),
  'resource.deferred': holds<Named>('Its teardown waits until other resources are settled'),
  'resource.deleteSent': holds<Named<Sent & { readonly revision: string | null }>>('A delete or a restore was sent'),
  'resource.deleteAccepted': holds<Named>('The provider accepted the delete, which proves nothing'),
  'resource.deleteMissed': holds<Named>('The delete found nothing to remove, which proves nothing'),
  'resource.deleteRejected': holds<Named<Failed>>('The delete was refused, put off or stale, so nothing happened'),
  'resource.deleteUnanswered': holds<Named<Failed>>('The delete got no clear answer, and may have happened'),
  'resource.gaveUp': holds<Named<Explained>>('The region rests'),
  'resource.woken': holds<Named>('The region has a fresh budget'),
  'resource.resolveRequested': holds<Named>('An operator or a worker asked to retire an unanswered create'),
  'resource.writtenOff': holds<Named<{ readonly reason: string }>>('An operator closed it without proof'),

  'task.readSent': holds<Sent>('A handshake or a report was asked for'),
  'task.callFailed': holds<Failed>('A call to the host failed'),
  'task.handshakeMatched': holds<{ readonly handshake: Handshake }>('The handshake matched the pin'),
  'task.stageSent': holds<Sent>('The inputs were sent'),
  'task.staged': holds<Staged & { readonly existing?: Readonly<Record<string, string>> }>('The inputs are in the host'),
  'task.executeSent': holds<Sent>('The task was sent, for the only time'),
  'task.parked': holds<Empty>(
    'The session is open on its host, or a run with no host has its resources. It needs no driver',
  ),
  'task.commandSent': holds<
    { readonly command: number } & (
      | {
          readonly argv: readonly string[];
          /** The host runs each id at most once. Format 1 has none. */
          readonly id?: string;
          /** Nobody waits for it, so it does not keep a session from being idle. */
          readonly spawned?: boolean;
        }
      | { readonly writes: string }
    )
  >('An interactive task sent a command or wrote a file'),
  'task.sessionUsed': holds<Empty>('The session had another kind of call, so it is not idle'),
  'task.commandEnded': holds<{
    readonly command: number;
    readonly exitCode: number | null;
    readonly signal: string | null;
    readonly error: string | null;
    readonly id?: string;
    readonly timedOut?: boolean;
    /** The host refused it, so this sending ran nothing. */
    readonly refused?: boolean;
  }>('That command ended'),
  'task.sessionCallFailed': holds<Failed<CallName>>("A call to the host failed under a task's function or a session"),
  'task.returned': holds<{ readonly exitCode: number; readonly value?: Json }>(
    "The task's function returned, or its session was finished",
  ),
  'task.threw': holds<{ readonly message: string; readonly byPlatform: boolean }>("The task's function threw"),
  'task.interrupted': holds<{ readonly by: 'deadline' | 'host' }>('The task ended before its function did'),
  'task.finishSent': holds<Sent>('The host was told how the function ended'),
  'task.seenRunning': holds<Empty>('The host says that the task has started'),
  'task.seenUnstarted': holds<Empty>('The host says that the task has not started'),
  'task.stopSent': holds<Sent>('A stop was sent to shut out a task that has not started'),
  'task.gaveUp': holds<Explained>('The host does not answer, so it is asked less often'),
  'task.waitEnded': holds<Empty>('The deadline and the grace after it have passed'),
  'task.succeeded': holds<{ readonly result: ProcessResult }>('A trusted report shows exit 0 within the deadline'),
  'task.failed': holds<{ readonly reason: 'exit-code' | 'killed' | 'integrity'; readonly result: ProcessResult }>(
    'A trusted report shows a failure',
  ),
  'task.timedOut': holds<{ readonly result: ProcessResult }>('A trusted report shows that the deadline passed'),
  'task.overran': holds<Empty>(
    'The task was still running when the wait ended, or nobody released the resources in time',
  ),
  'task.unavailable': holds<Explained>('The task could not start'),
  'task.unresolved': holds<
    Explained & { readonly cause: 'host-gone' | 'task-lost' | 'call-failed' | 'invalid-report' | 'no-report' }
  >('What became of the task cannot be known'),
  'task.cancelled': holds<{ readonly reason?: 'idle' }>('The run was cancelled'),
  'task.answeredLate': holds<Sent & { readonly report: Report | null; readonly error: Failure | null }>(
    'A reply came after the outcome, and is kept as evidence',
  ),

  'artifacts.stopSent': holds<Sent>('A stop was sent, since no report shows that the task has ended'),
  'artifacts.stopped': holds<{ readonly shutOut: boolean }>('The task is stopped, or shut out'),
  'artifacts.readSent': holds<Sent>('A listing, files or the checkpoint were asked for'),
  'artifacts.callFailed': holds<Failed>('A stop or a transfer failed'),
  'artifacts.listed': holds<{ readonly items: readonly ListedItem[]; readonly emptyFolders?: readonly string[] }>(
    'The artifacts were expanded into files',
  ),
  'artifacts.collected': holds<{
    readonly item: number;
    readonly bytes: number;
    readonly sha256: string;
    readonly unchanged?: boolean;
    readonly detail?: string;
  }>('A file was checked and stored'),
  'artifacts.refused': holds<{
    readonly item: number;
    readonly reason: MissingReason;
    readonly detail: string | null;
    /** Set where bytes were read. They stay in the store, in quarantine. */
    readonly bytes: number | null;
    readonly sha256: string | null;
  }>('A file will not be among the artifacts'),
  'artifacts.fileFailed': holds<Failed & { readonly item: number }>(
    'One file of a stream did not arrive whole, and the stream goes on',
  ),
  'artifacts.streamEnded': holds<Empty>('A stream of files has ended'),
  'artifacts.gaveUp': holds<Explained>('The host is held, since it may have the only copy'),
  'artifacts.woken': holds<Empty>('The region has a fresh budget'),
  'artifacts.abandoned': holds<Empty>('An operator gave up the unsaved files'),
  'artifacts.completed': holds<{ readonly unsaved: 'not-run' | 'unreachable' }>('Every required artifact is saved'),
  'artifacts.missed': holds<{ readonly unsaved: 'not-run' | 'unreachable' }>('A required artifact is missing for good'),

  'usage.released': holds<Empty>('Every resource is settled, so the reservation is released and the run is closed'),
  'usage.reconciled': holds<{ readonly billedMicros: number }>('The bill arrived'),
};

/** The data of each type of event. */
export type EventData = { readonly [T in EventType]: NonNullable<(typeof eventTypes)[T]['data']> };

/** The type of a stored event, such as `resource.seenAbsent`. */
export type EventType = keyof typeof eventTypes;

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
