import type { CallName } from '../events/command.js';
import type { ListedItem } from '../events/event.js';
import { policy } from '../events/policy.js';
import type { Plan, PlannedResource } from '../events/request.js';
import type { Snapshot } from '../events/resource.js';

// The ledger holds what the chart cannot: ids, revisions, tries and due times. Each field whose name ends in `At` is a
// moment that is only ever compared with the present, which is what lets the proof abstract time.

/** A call that was sent and has no reply yet. */
export interface Flight {
  readonly call: CallName;
  /** It was sent before `visibleAt`, so finding nothing does not count. */
  readonly early: boolean;
  /** It was sent once no create could land, or once the lifetime had ended, so its answer is the last word. */
  readonly final: boolean;
  /** The driver that sent it is gone. */
  readonly lost: boolean;
}

/** One region's calls. */
export interface Lane {
  readonly flight: Flight | null;
  /** Tries left for the present step. */
  readonly tries: number;
  /** The end of the backoff, or the next poll. */
  readonly dueAt: number;
  /** Polls in a row. It only spaces them out. */
  readonly polls: number;
}

export interface ResourceLedger extends Lane {
  readonly id: string | null;
  readonly revision: string | null;
  readonly baseline: Snapshot | null;
  /** Tries left for the create or the delete. The reads between them have `tries`. */
  readonly sends: number;
  /** The provider's retry-after. The host's also binds the task and the artifacts. */
  readonly notBeforeAt: number;
  readonly visibleAt: number;
  /** When an unanswered create can no longer land unseen, if the provider has a window. */
  readonly landsByAt: number | null;
  readonly resendAt: number;
  /** When an accepted delete has had its time to show. */
  readonly patienceEndsAt: number | null;
  /** A host call failed, so the host is to be read before the next. */
  readonly suspect: boolean;
  /** That read showed it under another owner, so it must get no input or secret. */
  readonly disowned: boolean;
  /** Whether the task needs a secret that only a driver's memory holds. */
  readonly secret: 'none' | 'held' | 'lost';
  /** The controller gave up on the create. While that is unconfirmed, its scope takes no new run. */
  readonly givenUp: boolean;
}

export interface TaskLedger extends Lane {
  readonly waitEndsAt: number;
  readonly waitEnded: boolean;
  readonly seenRunning: boolean;
  /** An interactive task's function died with its driver. */
  readonly functionLost: boolean;
}

export interface ArtifactsLedger extends Lane {
  readonly items: readonly ListedItem[] | null;
  /** The first item that has had no try. */
  readonly next: number;
  /** Items whose transfer failed. They go last, so that one bad file does not hold back the others. */
  readonly deferred: readonly number[];
  readonly requiredUnsaved: number;
  readonly requiredLost: boolean;
  readonly bytesLeft: number;
  readonly shutOut: boolean;
  /** The one try that is made after expiry has failed. */
  readonly lastTryFailed: boolean;
}

export interface Ledger {
  /** The time of the last event. */
  readonly now: number;
  readonly expiresAt: number;
  /** From this moment the deadline and its grace no longer fit before expiry. */
  readonly tooLateAt: number;
  readonly resolvableAt: number;
  readonly cancelled: boolean;
  readonly task: TaskLedger;
  readonly artifacts: ArtifactsLedger;
  readonly resources: Readonly<Record<string, ResourceLedger>>;
}

export function freshLane(tries: number): Lane {
  return { flight: null, tries, dueAt: 0, polls: 0 };
}

export function flightOf(call: CallName, { early = false, final = false } = {}): Flight {
  return { call, early, final, lost: false };
}

export function plannedOf(plan: Plan, resource: string): PlannedResource {
  const planned = plan.inventory.find((entry) => entry.resource === resource);
  if (planned === undefined) throw new Error(`The run has no resource called ${resource}`);
  return planned;
}

export function ledgerOf(ledger: Ledger, resource: string): ResourceLedger {
  const entry = ledger.resources[resource];
  if (entry === undefined) throw new Error(`The run has no resource called ${resource}`);
  return entry;
}

export function laneOf(ledger: Ledger, region: string): Lane {
  return region === 'task' || region === 'artifacts' ? ledger[region] : ledgerOf(ledger, region);
}

/** Each spread comes last, since V8 is slow to add a property to a copy, and to copy the result. */
export function initialLedger(plan: Plan): Ledger {
  const { request, expiresAt, inventory } = plan;
  const lane = freshLane(plannedOf(plan, 'host').tries);
  const resource = ({ tries }: PlannedResource): ResourceLedger => ({
    id: null,
    revision: null,
    baseline: null,
    sends: tries,
    notBeforeAt: 0,
    visibleAt: 0,
    landsByAt: null,
    resendAt: 0,
    patienceEndsAt: null,
    suspect: false,
    disowned: false,
    secret: 'none',
    givenUp: false,
    ...freshLane(tries),
  });
  return {
    now: 0,
    expiresAt,
    tooLateAt: expiresAt - request.deadlineMs - policy.reportGraceMs + 1,
    resolvableAt: expiresAt + policy.resolveGraceMs,
    cancelled: false,
    task: { waitEndsAt: 0, waitEnded: false, seenRunning: false, functionLost: false, ...lane },
    artifacts: {
      items: null,
      next: 0,
      deferred: [],
      requiredUnsaved: request.artifacts.filter(({ required }) => required).length,
      requiredLost: false,
      bytesLeft: request.maxArtifactTotalBytes,
      shutOut: false,
      lastTryFailed: false,
      ...lane,
    },
    resources: Object.fromEntries(inventory.map((planned) => [planned.resource, resource(planned)])),
  };
}
