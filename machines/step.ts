import { isOf, type NewEvent, type Transition } from '../events/event.js';
import { isFunctionTask, type Plan, plannedOf } from '../events/request.js';
import type { Writable } from '../util/writable.js';
import { foldArtifacts } from './artifacts/context.js';
import type { CallState } from './call-state.js';
import { isFar, type Pace } from './call-state.js';
import { stateFor } from './placement.js';
import { chartEventType } from './position.js';
import { foldResource, withRetryAfter } from './resource/context.js';
import type { RunState } from './state.js';
import { type RunContext, resourceContext } from './state.js';
import { foldTask } from './task/context.js';

/** An accepted event's result. Store `transitions` with the event. */
export interface Stepped {
  readonly state: RunState;
  readonly transitions: readonly Transition[];
}

/** Takes one event at `now`, in epoch milliseconds. Null if the chart refuses it: then it must not be stored. */
export function step(before: RunState, event: NewEvent, now: number): Stepped | null {
  const state = stateFor(before, event);
  const edge = state?.position.follow(chartEventType(event));
  if (!state || !edge) return null;
  const { plan } = state;
  const context = fold(plan, state.context, event, now);
  return { state: { plan, position: edge.to, context }, transitions: edge.transitions };
}

function paceOf(plan: Plan, resource: string, now: number): Pace {
  const { tries, idempotencyKey } = plannedOf(plan, resource);
  return { now, budget: tries, seed: idempotencyKey };
}

/** Names each field, since V8 takes its slow path to write a time into a spread copy, and every event does that. */
function copyAt(before: RunContext, now: number, resources = before.resources): Writable<RunContext> {
  const { expiresAt, tooLateAt, resolvableAt, cancelled, queue, task, artifacts } = before;
  return { now, expiresAt, tooLateAt, resolvableAt, cancelled, queue, task, artifacts, resources };
}

export function fold(plan: Plan, before: RunContext, event: NewEvent, now: number): RunContext {
  if (isOf('resource', event)) {
    const { name } = event.data;
    const entry = foldResource(resourceContext(before, name), event, plannedOf(plan, name), paceOf(plan, name, now));
    // A computed key in a literal takes V8's slow path, and this runs for most events.
    const resources = { ...before.resources };
    resources[name] = entry;
    return copyAt(before, now, resources);
  }
  if (event.type === 'run.resumed')
    return { ...resumed(plan, before, now), queue: event.data.queued ? 'to-resume' : 'none' };

  const context = copyAt(before, now);
  // With no host, the task and the artifacts make no call that could be tried again.
  const pace = before.resources.host ? paceOf(plan, 'host', now) : { now, budget: 0, seed: '' };
  if (event.type === 'task.cancelled' || event.type === 'run.cancelledLate') context.cancelled = true;
  if (isOf('task', event)) context.task = foldTask(before.task, event, plan.request, pace);
  if (event.type === 'task.staged' && event.data.existing) {
    context.artifacts = { ...before.artifacts, existing: event.data.existing };
  }
  if (isOf('artifacts', event)) context.artifacts = foldArtifacts(before.artifacts, event, before.expiresAt, pace);
  if (
    event.type === 'task.callFailed' ||
    event.type === 'task.sessionCallFailed' ||
    event.type === 'artifacts.callFailed'
  ) {
    const host = withRetryAfter(resourceContext(before, 'host'), event.data.error, now);
    // A probe that is in flight already stays one.
    const suspect = (host.suspect && host.inFlight !== null) || !isFar(host.notBeforeAt, now);
    context.resources = { ...before.resources, host: { ...host, suspect } };
  }
  if (event.type === 'task.answeredLate' && event.data.error !== null && before.task.owesLastAsk) {
    context.resources = {
      ...before.resources,
      host: withRetryAfter(resourceContext(before, 'host'), event.data.error, now),
    };
  }
  return context;
}

function unanswered<L extends CallState>(calls: L): L {
  return calls.inFlight === null ? calls : { ...calls, inFlight: { ...calls.inFlight, lost: true } };
}

/** The old driver took with it every reply that was on its way, and all that it held in memory. */
function resumed(plan: Plan, context: RunContext, now: number): RunContext {
  const { task } = context;
  const isFinishInterrupted = task.session !== null && task.functionEnd !== null;
  const resources = Object.entries(context.resources).map(([name, entry]) => [
    name,
    unanswered(entry.secret === 'held' ? { ...entry, secret: 'lost' } : entry),
  ]);
  return {
    ...context,
    now,
    task: unanswered({
      ...task,
      functionLost: isFunctionTask(plan.request),
      stillRunning: false,
      finishDelayed: task.finishDelayed || isFinishInterrupted,
    }),
    artifacts: unanswered(context.artifacts),
    resources: Object.fromEntries(resources),
  };
}
