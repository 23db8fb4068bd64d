import { isClosed } from '../../machines/queries.js';
import { type Invariant, liveness } from '../invariants.js';
import type { Violation } from '../monitor.js';
import { Checker } from './checker.js';
import { Memo } from './memo.js';
import type { Model } from './model.js';
import type { Move } from './move.js';
import { withTrouble } from './move.js';
import type { Node, Space } from './spaces.js';
import { initialSystem, type System } from './system.js';
import { Table } from './table.js';

/** Sees each move that is made, and each system that it passes through. */
export type Visit = (system: System, move: Move) => void;

export interface SearchOptions {
  readonly invariants: readonly Invariant[];
  readonly maxStates: number;
  /** What a state with no way to a closed run breaks. By default, `eventually-closed`. */
  readonly stuck?: Violation | undefined;
  /** Called every few thousand states. The search waits for it, so a caller can keep its event loop alive. */
  readonly onProgress?: (states: number) => Promise<void> | void;
  /** Sees every system that is passed through with a way to get the path of the move. */
  readonly onVisit?: (system: System, path: () => number[]) => void;
}

export interface SearchResult {
  readonly states: number;
  readonly transitions: number;
  readonly exhaustive: boolean;
  readonly violations: readonly Violation[];
  /** The shortest way to the violations, as the index of each move among those of its node. */
  readonly path: readonly number[];
}

/** A chain of forced moves that is longer than this is a loop in the core. It is cut, and then fails `eventually-closed`. */
const maxForced = 1000;

/** The canonical system after one move. Undefined if the core declines it. */
function after(space: Space, move: Move, visit: Visit): System | undefined {
  const passed = withTrouble(move);
  for (const each of passed) visit(each, move);
  const reached = passed.at(-1);
  return reached === undefined || reached.last?.refused ? undefined : space.canon.of(reached);
}

/** Makes a move and all that it forces. Undefined if the core declines it. */
export function follow(space: Space, [first, faults]: readonly [Move, number], visit: Visit): Node | undefined {
  let system = after(space, first, visit);
  for (let forced = 0; system !== undefined; forced++) {
    const move = forced < maxForced ? space.forced(system) : undefined;
    if (move === undefined) return { system, faults };
    system = after(space, move, visit);
  }
  return undefined;
}

export function rootOf(model: Model, space: Space, visit: Visit, memo: Memo = new Memo()): Node {
  const system = initialSystem(model, memo);
  const request: Move = { region: 'run', kind: 'step', note: { kind: 'due' }, apply: () => [system] };
  return follow(space, [request, 0], visit) ?? { system, faults: 0 };
}

/** The first state from which no fault-free edge leads to a closed one. `edges` holds pairs of from and to. */
function firstStuck(count: number, closed: number[], edges: readonly number[]): number {
  const firstInto = new Int32Array(count).fill(-1);
  const nextInto = new Int32Array(edges.length / 2);
  for (let edge = 0; edge < nextInto.length; edge++) {
    const to = edges[2 * edge + 1] ?? 0;
    nextInto[edge] = firstInto[to] ?? -1;
    firstInto[to] = edge;
  }
  const closes = new Uint8Array(count);
  for (const id of closed) closes[id] = 1;
  for (const id of closed) {
    for (let edge = firstInto[id] ?? -1; edge >= 0; edge = nextInto[edge] ?? -1) {
      const from = edges[2 * edge] ?? 0;
      if (closes[from] === 0) closed.push(from);
      closes[from] = 1;
    }
  }
  return closes.indexOf(0);
}

/** Breadth first, so that the first violation has a shortest path. Only the frontier's systems are kept. */
export async function search(model: Model, space: Space, options: SearchOptions): Promise<SearchResult> {
  let violations: readonly Violation[] = [];
  let [id, choice] = [-1, -1];
  const currentPath = (): number[] => (id < 0 ? [] : [...pathTo(id), choice]);
  const checker = new Checker(options.invariants);
  const check: Visit = (system) => {
    options.onVisit?.(system, currentPath);
    if (violations.length === 0) violations = checker.violationsAt(system);
  };
  const ends = new Table<number>();
  const ids = new Table<number>(Infinity);
  const queue: (Node | undefined)[] = [];
  const parents: number[] = [];
  const choices: number[] = [];
  const closed: number[] = [];
  const edges: number[] = [];
  let transitions = 0;

  const idOf = (node: Node): number =>
    ids.at(space.key(node), () => {
      if (isClosed(node.system.state)) closed.push(queue.length);
      parents.push(id);
      choices.push(choice);
      return queue.push(node) - 1;
    });
  /** As `follow`, but it gives the node's id, or -1. What a system forces is followed, and checked, only the first time. */
  const idAfter = (move: Move, faults: number, forced = 0): number => {
    const system = after(space, move, check);
    if (system === undefined || violations.length > 0) return -1;
    const { trouble, landed, side, calls, world, projection, state } = system;
    return ends.at([faults, trouble, landed, side, calls, world, projection.id, state.id], () => {
      const next = forced < maxForced ? space.forced(system) : undefined;
      return next ? idAfter(next, faults, forced + 1) : idOf({ system, faults });
    });
  };
  const pathTo = (id: number): number[] => (id <= 0 ? [] : [...pathTo(parents[id] ?? 0), choices[id] ?? 0]);
  const result = (exhaustive: boolean, path: number[] = []): SearchResult => ({
    states: queue.length,
    transitions,
    exhaustive,
    violations,
    path,
  });

  idOf(rootOf(model, space, check));
  if (violations.length > 0) return result(false);
  for (id = 0; id < queue.length; id++) {
    if (queue.length > options.maxStates) return result(false);
    if (id % 4096 === 0) await options.onProgress?.(queue.length);
    const moves = space.moves(queue[id] as Node);
    queue[id] = undefined;
    for (choice = 0; choice < moves.length; choice++) {
      const [move, faults] = moves[choice] as readonly [Move, number];
      const to = idAfter(move, faults);
      if (violations.length > 0) return result(false, currentPath());
      if (to < 0) continue;
      transitions++;
      if (move.kind !== 'fault' && move.kind !== 'choice' && to !== id) edges.push(id, to);
    }
  }

  const stuck = firstStuck(queue.length, closed, edges);
  if (stuck < 0) return result(true);
  const message = 'from here, no wait and no command that the record names closes the run';
  violations = [options.stuck ?? { invariant: liveness.name, message }];
  return result(true, pathTo(stuck));
}
