import { type AnyActorRef, type AnyStateMachine, type InspectionEvent, isMachineSnapshot } from 'xstate';
import { mirroredEvents } from '../../events/observer.js';
import { type Backlog, Shown } from './backlog.js';
import { outlineOf } from './outline.js';

const logicOf = (actor: AnyActorRef | undefined): object => Object(Object(actor).logic);

/** An actor of `runLogic`, `sessionLogic` or `resourcesLogic`. Its child is the run's chart. */
const isRunActor = (actor: AnyActorRef | undefined): boolean => 'settled' in logicOf(actor);

/** Gives an `inspect` function for XState, which shows a user's machines and, under them, the runs that they invoke. */
export function inspectInto(backlog: Backlog): (event: InspectionEvent) => void {
  const shown = new WeakMap<AnyActorRef, Shown>();
  const outlines = new WeakMap<object, object>();

  /** The nearest machine from this actor up. A child starts before its parent does, so that is shown on demand. */
  function machineAt(actor: AnyActorRef | undefined): Shown | undefined {
    if (actor === undefined) return undefined;
    const snapshot = actor.getSnapshot();
    if (!isMachineSnapshot(snapshot)) return machineAt(actor._parent);
    let machine = shown.get(actor);
    if (machine === undefined) {
      const { config, id }: AnyStateMachine = snapshot.machine;
      const outline = outlines.get(config) ?? outlineOf(config);
      outlines.set(config, outline);
      // No run's id has a colon, and XState's own session ids do.
      const { sessionId } = actor;
      const name = actor.id === sessionId ? id : actor.id;
      machine = new Shown(
        { sessionId, name, parentId: machineAt(actor._parent)?.sessionId, config: outline },
        snapshot.value,
      );
      shown.set(actor, machine);
      backlog.show(machine);
    }
    return machine;
  }

  return (inspected) => {
    if (inspected.type !== '@xstate.snapshot' && inspected.type !== '@xstate.event') return;
    const actor = inspected.actorRef as AnyActorRef;
    const { event } = inspected;
    if (isRunActor(actor)) {
      if (inspected.type !== '@xstate.snapshot') return;
      const { status, context }: { status: string; context: { runId: string } } = actor.getSnapshot();
      const parent = event.type === 'xstate.init' && machineAt(actor._parent);
      if (parent) backlog.parents.set(context.runId, parent.sessionId);
      // A run that was refused is never shown, so nothing else would drop its entry.
      if (status === 'error') backlog.parents.delete(context.runId);
    } else if (isRunActor(actor._parent)) {
      const logged = mirroredEvents.get(event);
      if (logged) backlog.add(logged.runId, logged);
      else if (event.type === 'xstate.stop') backlog.stop(actor.id);
    } else if (inspected.type === '@xstate.snapshot' && isMachineSnapshot(inspected.snapshot)) {
      const { status, value } = inspected.snapshot;
      const machine = machineAt(actor);
      if (machine === undefined) return;
      backlog.step(machine, { event: { type: event.type }, value, status });
      if (status !== 'active') backlog.stop(machine.sessionId);
    }
  };
}
