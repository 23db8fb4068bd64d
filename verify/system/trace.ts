import type { NewEvent, Transition } from '../../events/event.js';
import { timelineEntry } from '../../views/timeline.js';
import type { Invariant } from '../invariants.js';
import { Checker } from './checker.js';
import type { Model } from './model.js';
import type { Move, Note } from './move.js';
import { follow, rootOf, type Visit } from './search.js';
import type { Space } from './spaces.js';
import type { System } from './system.js';

/** One move of a path through the closed system. */
export interface TraceStep {
  readonly note: Note;
  readonly systems: System[];
  readonly events: { readonly event: NewEvent; readonly transitions: readonly Transition[]; readonly system: System }[];
}

/** Walks a path that a search found, and keeps every move on it, the forced ones too. */
export function traceOf(model: Model, space: Space, path: readonly number[]): TraceStep[] {
  const steps: TraceStep[] = [];
  let current: Move | undefined;
  const visit: Visit = (system, move) => {
    if (move !== current) steps.push({ note: move.note, systems: [], events: [] });
    current = move;
    steps.at(-1)?.systems.push(system);
    const { event, transitions = [] } = system.last ?? {};
    if (event !== undefined) steps.at(-1)?.events.push({ event, transitions, system });
  };
  let node = rootOf(model, space, visit);
  for (const choice of path) {
    const option = space.moves(node)[choice];
    node = (option && follow(space, option, visit)) ?? node;
  }
  return steps;
}

/** A path without the forced moves that follow its violation. */
export function upToViolation(steps: readonly TraceStep[], invariants: readonly Invariant[]): readonly TraceStep[] {
  const checker = new Checker(invariants);
  const last = steps.findIndex(({ systems }) => systems.some((system) => checker.violationsAt(system).length > 0));
  return last < 0 ? steps : steps.slice(0, last + 1);
}

function causeOf(note: Note): string | undefined {
  switch (note.kind) {
    case 'call':
    case 'ending': {
      const on = note.kind === 'call' ? note.on : 'host.execute';
      if (note.fault) return `fault: ${note.fault.fault} on ${on}`;
      return Object.keys(note.task ?? {}).length > 0 ? `the task: ${JSON.stringify(note.task)}` : undefined;
    }
    case 'crash':
      return `the controller dies${note.calls.length > 0 ? ` (${note.fault.fault}: ${note.calls.join(', ')})` : ''}`;
    case 'function':
    case 'world':
    case 'time':
      return note.what;
    case 'operator':
      return `the operator: ${note.decision.do}`;
    default:
      return undefined;
  }
}

/** A path as lines of text. Lines that start with `*` are what the world does to the run. */
export function linesOf(steps: readonly TraceStep[]): string[] {
  return steps.flatMap(({ note, events }) => {
    const cause = causeOf(note);
    return [
      ...(cause ? [`* ${cause}`] : []),
      ...events.map(({ event, transitions }) => `  ${timelineEntry(event, transitions)}`),
    ];
  });
}
