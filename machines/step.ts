import { isOf, type NewEvent, type Transition } from '../events/event.js';
import { isInteractive, type Plan } from '../events/request.js';
import { foldArtifacts } from './fold-artifacts.js';
import { foldResource, withRetryAfter } from './fold-resource.js';
import { foldTask } from './fold-task.js';
import { initialLedger, type Lane, type Ledger, ledgerOf, plannedOf } from './ledger.js';
import { isFar, type Pace } from './pace.js';
import { chartEventType, Position } from './position.js';

/** All that a driver knows of a run. `position.value` is the state of each region. */
export interface RunState {
  readonly plan: Plan;
  readonly position: Position;
  /** @internal */
  readonly ledger: Ledger;
}

/** An accepted event's result. Store `transitions` with the event. */
export interface Stepped {
  readonly state: RunState;
  readonly transitions: readonly Transition[];
}

/** The state before a run's first event, which is `run.requested` with this plan. */
export function initialState(plan: Plan): RunState {
  return { plan, position: Position.initial(plan.inventory), ledger: initialLedger(plan) };
}

/** Takes one event at `now`, in epoch milliseconds. Null if the chart refuses it: then it must not be stored. */
export function step(state: RunState, event: NewEvent, now: number): Stepped | null {
  const edge = state.position.follow(chartEventType(event));
  if (edge === null) return null;
  const { plan } = state;
  const ledger = fold(plan, state.ledger, event, now);
  return { state: { plan, position: edge.to, ledger }, transitions: edge.transitions };
}

function paceOf(plan: Plan, resource: string, now: number): Pace {
  const { tries, idempotencyKey } = plannedOf(plan, resource);
  return { now, budget: tries, seed: idempotencyKey };
}

export function fold(plan: Plan, before: Ledger, event: NewEvent, now: number): Ledger {
  if (isOf('resource', event)) {
    const { name } = event.data;
    const entry = foldResource(ledgerOf(before, name), event, plannedOf(plan, name), paceOf(plan, name, now));
    // A computed key in a literal takes V8's slow path, and this runs for most events.
    const resources = { ...before.resources };
    resources[name] = entry;
    return { ...before, now, resources };
  }
  if (event.type === 'run.resumed') return resumed(plan, before, now);

  const ledger = { ...before, now };
  const pace = paceOf(plan, 'host', now);
  if (event.type === 'task.cancelled' || event.type === 'run.cancelledLate') ledger.cancelled = true;
  if (isOf('task', event)) ledger.task = foldTask(before.task, event, plan.request.deadlineMs, pace);
  if (isOf('artifacts', event)) ledger.artifacts = foldArtifacts(before.artifacts, event, before.expiresAt, pace);
  if (event.type === 'task.callFailed' || event.type === 'artifacts.callFailed') {
    const host = withRetryAfter(ledgerOf(before, 'host'), event.data.error, now);
    ledger.resources = { ...before.resources, host: { ...host, suspect: !isFar(host.notBeforeAt, now) } };
  }
  return ledger;
}

function unanswered<L extends Lane>(lane: L): L {
  return lane.flight === null ? lane : { ...lane, flight: { ...lane.flight, lost: true } };
}

/** The old driver took with it every reply that was on its way, and all that it held in memory. */
function resumed(plan: Plan, ledger: Ledger, now: number): Ledger {
  const resources = Object.entries(ledger.resources).map(([name, entry]) => [
    name,
    unanswered(entry.secret === 'held' ? { ...entry, secret: 'lost' } : entry),
  ]);
  return {
    ...ledger,
    now,
    task: unanswered({ ...ledger.task, functionLost: isInteractive(plan.request) }),
    artifacts: unanswered(ledger.artifacts),
    resources: Object.fromEntries(resources),
  };
}
