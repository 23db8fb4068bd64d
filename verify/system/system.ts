import type { Command } from '../../events/command.js';
import type { NewEvent, Transition } from '../../events/event.js';
import { hostIn, isInteractive } from '../../events/request.js';
import { emptyProviderState, type FakeProviderState, type World } from '../../fake-backend/provider-state.js';
import type { ResourceContext } from '../../machines/resource/context.js';
import type { RunContext } from '../../machines/state.js';
import { initialState } from '../../machines/state.js';
import type { ControllerSide } from '../truth.js';
import { cutsOff } from '../truth.js';
import type { Memo } from './memo.js';
import { type Model, planOf } from './model.js';
import { ProjectionNode, type ProjectionStep } from './projection-node.js';
import { StateNode } from './state-node.js';

/** The real core, closed by the fake world. Its parts are shared through `memo`, so equal ones are mostly identical. */
export interface System {
  readonly memo: Memo;
  readonly state: StateNode;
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
  readonly last:
    | undefined
    | {
        readonly event: NewEvent;
        readonly transitions?: readonly Transition[];
        readonly projected?: ProjectionStep;
        readonly command?: Command;
        /** The core asked for an event that its own chart refuses. */
        readonly refused?: boolean;
      };
}

/** A one-time secret dies with the process that got it, and a resource that only a search found never gave one. */
function losesSecret({ state, projection }: System, event: NewEvent): boolean {
  const { resources } = projection.record.cleanup;
  return state.plan.inventory.some(
    ({ resource, oneTimeSecret }) =>
      oneTimeSecret &&
      (event.type === 'run.resumed'
        ? resources[resource]?.id !== null
        : event.type === 'resource.adopted' && event.data.name === resource),
  );
}

/** The controller's side of the ground truth after an event. No process is a session's own, so none dies with it. */
function sideAfter(system: System, event: NewEvent): ControllerSide {
  const { state, projection, side } = system;
  const { request, inventory } = state.plan;
  if (!hostIn(inventory)) return losesSecret(system, event) ? { ...side, secretLost: true } : side;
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

/** A system with some fields changed. A spread would do, at ten times the cost. */
export function altered(system: System, change: Partial<System>): System {
  return {
    memo: system.memo,
    state: change.state ?? system.state,
    projection: change.projection ?? system.projection,
    world: change.world ?? system.world,
    calls: change.calls ?? system.calls,
    landed: change.landed ?? system.landed,
    side: system.memo.ifNew(system.side, change.side ?? system.side),
    trouble: change.trouble ?? system.trouble,
    last: change.last ?? system.last,
  };
}

/** The system after an event, and after the sending of `command` if that is the event's call. */
export function stepped(system: System, given: NewEvent, command?: Command): System {
  const event = system.memo.one(given);
  const result = system.state.after(event);
  const projected = result === null ? undefined : system.projection.after(event);
  return altered(system, {
    state: result ?? undefined,
    projection: projected?.projection,
    side: result === null ? undefined : sideAfter(system, event),
    last: { event, transitions: result?.transitions, projected, command, refused: result === null },
  });
}

export function initialSystem(model: Model, memo: Memo): System {
  const plan = planOf(model);
  // One lookalike is enough to catch a search that matches on less than the name and all three labels.
  const states = plan.inventory.map(({ resource }) => [
    resource,
    emptyProviderState(resource, { ...model.providers[resource], lookalikes: 3 }),
  ]);
  const system: System = {
    memo,
    state: new StateNode(memo, initialState(plan)),
    projection: ProjectionNode.initial(memo, plan),
    world: Object.fromEntries(states),
    calls: {},
    landed: false,
    side: memo.one({
      waitEndsAt: Infinity,
      function: null,
      cutOff: false,
      died: false,
      ...(plan.request.session && { session: { claims: [], isRunning: false, isIdle: false, isPastDeadline: false } }),
    }),
    trouble: 'none',
    last: undefined,
  };
  return stepped(system, { type: 'run.requested', data: plan });
}

export function providerOf({ world }: System, resource: string): FakeProviderState {
  return world[resource] ?? emptyProviderState(resource, {});
}

function worldWith(memo: Memo, provider: FakeProviderState, world: World): World {
  return memo.record({ ...world, [provider.resource]: provider });
}

export function withProvider(system: System, provider: FakeProviderState): System {
  const { memo, world } = system;
  if (world[provider.resource] === provider) return system;
  return altered(system, { world: memo.of(worldWith, memo.one(provider), world) });
}

function callsWith(memo: Memo, region: string, command: Command | undefined, calls: System['calls']): System['calls'] {
  return memo.one({ ...calls, [region]: command });
}

export function withCall(system: System, region: string, command: Command | undefined): System {
  return altered(system, { calls: system.memo.of(callsWith, region, command, system.calls) });
}

export function withContext(system: System, change: Partial<RunContext>): System {
  const { state } = system;
  return altered(system, {
    state: state.changed({ plan: state.plan, position: state.position, context: { ...state.context, ...change } }),
  });
}

export function withEntry(system: System, resource: string, entry: ResourceContext): System {
  return withContext(system, { resources: { ...system.state.context.resources, [resource]: entry } });
}
