import { policy } from '../events/policy.js';
import type { Plan } from '../events/request.js';
import { hostIn } from '../events/request.js';
import type { ArtifactsContext } from './artifacts/context.js';
import { initialArtifacts } from './artifacts/context.js';
import type { CallState } from './call-state.js';
import { Position } from './position.js';
import type { ResourceContext } from './resource/context.js';
import { initialResource } from './resource/context.js';
import type { TaskContext } from './task/context.js';
import { initialTask } from './task/context.js';

/**
 * What a finite chart cannot hold, kept beside it: ids, revisions, tries and due times. Each field whose name ends in
 * `At` is a moment that is only ever compared with the present, which lets the proof do without real times.
 */
export interface RunContext {
  /** The time of the last event. */
  readonly now: number;
  readonly expiresAt: number;
  /** From this moment the deadline and its grace no longer fit before expiry. */
  readonly tooLateAt: number;
  readonly resolvableAt: number;
  readonly cancelled: boolean;
  /** Whether a worker is to come for the run when it has no driver: to begin it, or to go on with it. */
  readonly queue: 'none' | 'to-begin' | 'to-resume';
  readonly task: TaskContext;
  readonly artifacts: ArtifactsContext;
  readonly resources: Readonly<Record<string, ResourceContext>>;
}

/** All that a driver knows of a run. `position.value` is the state of each region. */
export interface RunState {
  readonly plan: Plan;
  readonly position: Position;
  /** @internal */
  readonly context: RunContext;
}

export function resourceContext(context: RunContext, resource: string): ResourceContext {
  const entry = context.resources[resource];
  if (entry === undefined) throw new Error(`The run has no resource called ${resource}`);
  return entry;
}

export function callsOf(context: RunContext, region: string): CallState {
  return region === 'task' || region === 'artifacts' ? context[region] : resourceContext(context, region);
}

/** The state before a run's first event, which is `run.requested` with this plan. */
export function initialState(plan: Plan): RunState {
  const { request, expiresAt, inventory } = plan;
  const { tries } = hostIn(inventory) ?? policy;
  const context: RunContext = {
    now: 0,
    expiresAt,
    tooLateAt: expiresAt - request.deadlineMs - policy.reportGraceMs + 1,
    resolvableAt: expiresAt + policy.resolveGraceMs,
    cancelled: false,
    queue: plan.queued ? 'to-begin' : 'none',
    task: initialTask(tries),
    artifacts: initialArtifacts(request, tries),
    resources: Object.fromEntries(inventory.map((planned) => [planned.resource, initialResource(planned.tries)])),
  };
  return { plan, position: Position.initial(inventory), context };
}
