import type { Command } from '../../events/command.js';
import type { NewEvent, Transition } from '../../events/event.js';
import { isInteractive } from '../../events/request.js';
import { emptyProviderState, type FakeProviderState, type World } from '../../fake-backend/provider-state.js';
import type { ResourceContext } from '../../machines/resource/context.js';
import type { RunContext, RunState } from '../../machines/state.js';
import { initialState } from '../../machines/state.js';
import { step } from '../../machines/step.js';
import type { Moment } from '../moment.js';
import type { ControllerSide } from '../truth.js';
import { cutsOff } from '../truth.js';
import { type Model, planOf } from './model.js';
import { ProjectionNode, type ProjectionStep } from './projection-node.js';
import { now } from './time.js';

/** The real core, closed by the fake world. */
export interface System {
  readonly state: RunState;
  readonly projection: ProjectionNode;
  readonly world: World;
  /** The calls that a live driver has in flight, by region. */
  readonly calls: Readonly<Record<string, Command | undefined>>;
  /** The execute in flight has reached the host, and only its reply is left. */
  readonly landed: boolean;
  readonly side: ControllerSide;
  /** What has gone wrong on the way here. */
  readonly trouble: 'none' | 'passing' | 'other';
  /** What the step that led here did. It is no part of the state. */
  readonly last?: {
    readonly event?: NewEvent;
    readonly transitions?: readonly Transition[];
    readonly projected?: ProjectionStep;
    readonly command?: Command;
    readonly effect?: Moment['effect'];
    /** The core asked for an event that its own chart refuses. */
    readonly refused?: boolean;
  };
}

/** The controller's side of the ground truth after an event. No process is a session's own, so none dies with it. */
function sideAfter({ state, projection, side }: System, event: NewEvent): ControllerSide {
  const { request } = state.plan;
  if (!isInteractive(request) || projection.record.task.startedAt === null) return side;
  const { session } = side;
  if (session === undefined)
    return cutsOff(event) ? { ...side, cutOff: true, died: side.died || event.type === 'run.resumed' } : side;
  if (event.type === 'task.interrupted' && session.isPastDeadline) return { ...side, function: 'outlived' };
  const isAnswer = event.type === 'task.seenRunning' || event.type === 'task.callFailed';
  // A command that runs, or may, counts as a call.
  if (isAnswer && session.isIdle && projection.record.task.parked)
    return { ...side, session: { ...session, isIdle: false } };
  return cutsOff(event) && (side.function !== null || event.type === 'task.sessionCallFailed')
    ? { ...side, cutOff: true }
    : side;
}

export function stepped(system: System, event: NewEvent): System {
  const result = step(system.state, event, now);
  const { world, calls, landed, trouble } = system;
  if (result === null) return { ...system, last: { event, refused: true } };
  const projected = system.projection.after(event);
  return {
    state: result.state,
    projection: projected.projection,
    world,
    calls,
    landed,
    side: sideAfter(system, event),
    trouble,
    last: { event, transitions: result.transitions, projected },
  };
}

export function initialSystem(model: Model): System {
  const plan = planOf(model);
  // One lookalike is enough to catch a search that matches on less than the name and all three labels.
  const states = Object.entries(model.providers).map(([name, traits]) => [
    name,
    emptyProviderState(name, { ...traits, lookalikes: 3 }),
  ]);
  const system: System = {
    state: initialState(plan),
    projection: new ProjectionNode(plan),
    world: Object.fromEntries(states),
    calls: {},
    landed: false,
    side: {
      waitEndsAt: Infinity,
      function: null,
      cutOff: false,
      died: false,
      ...(model.session && { session: { claims: [], isRunning: false, isIdle: false, isPastDeadline: false } }),
    },
    trouble: 'none',
  };
  return stepped(system, { type: 'run.requested', data: plan });
}

export function providerOf({ world }: System, resource: string): FakeProviderState {
  return world[resource] ?? emptyProviderState(resource, {});
}

export function withProvider(system: System, provider: FakeProviderState): System {
  return system.world[provider.resource] === provider
    ? system
    : { ...system, world: { ...system.world, [provider.resource]: provider } };
}

export function withContext(system: System, change: Partial<RunContext>): System {
  return { ...system, state: { ...system.state, context: { ...system.state.context, ...change } } };
}

export function withEntry(system: System, resource: string, entry: ResourceContext): System {
  return withContext(system, { resources: { ...system.state.context.resources, [resource]: entry } });
}
