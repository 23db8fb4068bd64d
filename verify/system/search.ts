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

/** The states that a search has found, and the way to each. Only the frontier's systems are kept. */
class Graph {
  violations: readonly Violation[] = [];
  transitions = 0;
  readonly #space: Space;
  readonly #check: Visit;
  readonly #ends = new Table<number>();
  readonly #ids = new Table<number>(Infinity);
  readonly #queue: (Node | undefined)[] = [];
  readonly #parents: number[] = [];
  readonly #choices: number[] = [];
  readonly #closed: number[] = [];
  readonly #edges: number[] = [];
  /** The move that is being made: the id of its node, and its index there. */
  #from = -1;
  #choice = -1;

  constructor(model: Model, space: Space, { invariants, onVisit }: SearchOptions) {
    const checker = new Checker(invariants);
    this.#space = space;
    this.#check = (system) => {
      onVisit?.(system, () => this.path());
      if (this.violations.length === 0) this.violations = checker.violationsAt(system);
    };
    this.#idOf(rootOf(model, space, this.#check));
  }

  get states(): number {
    return this.#queue.length;
  }

  /** The way to the end of the move that is being made. */
  path(): number[] {
    return this.#from < 0 ? [] : [...this.#pathTo(this.#from), this.#choice];
  }

  #pathTo(id: number): number[] {
    return id <= 0 ? [] : [...this.#pathTo(this.#parents[id] ?? 0), this.#choices[id] ?? 0];
  }

  #idOf(node: Node): number {
    return this.#ids.at(this.#space.key(node), () => {
      if (isClosed(node.system.state)) this.#closed.push(this.states);
      this.#parents.push(this.#from);
      this.#choices.push(this.#choice);
      return this.#queue.push(node) - 1;
    });
  }

  /** As `follow`, but it gives the node's id, or -1. What a system forces is followed, and checked, only the first time. */
  #idAfter(move: Move, faults: number, forced: number): number {
    const system = after(this.#space, move, this.#check);
    if (system === undefined || this.violations.length > 0) return -1;
    const { trouble, landed, side, calls, world, projection, state } = system;
    return this.#ends.at([faults, trouble, landed, side, calls, world, projection.id, state.id], () => {
      const next = forced < maxForced ? this.#space.forced(system) : undefined;
      return next ? this.#idAfter(next, faults, forced + 1) : this.#idOf({ system, faults });
    });
  }

  /** Makes each move from a state, up to the first violation. */
  expand(id: number): void {
    const moves = this.#space.moves(this.#queue[id] as Node);
    this.#queue[id] = undefined;
    this.#from = id;
    for (this.#choice = 0; this.#choice < moves.length; this.#choice++) {
      const [move, faults] = moves[this.#choice] as readonly [Move, number];
      const to = this.#idAfter(move, faults, 0);
      if (this.violations.length > 0) return;
      if (to < 0) continue;
      this.transitions++;
      if (move.kind !== 'fault' && move.kind !== 'choice' && to !== id) this.#edges.push(id, to);
    }
  }

  /** The way to the first state from which the run cannot close, if there is one. */
  pathToStuck(): number[] | undefined {
    const stuck = firstStuck(this.states, this.#closed, this.#edges);
    return stuck < 0 ? undefined : this.#pathTo(stuck);
  }
}

/** Breadth first, so that the first violation has a shortest path. */
export async function search(model: Model, space: Space, options: SearchOptions): Promise<SearchResult> {
  const graph = new Graph(model, space, options);
  const result = (exhaustive: boolean, violations: readonly Violation[] = [], path: number[] = []): SearchResult => ({
    states: graph.states,
    transitions: graph.transitions,
    exhaustive,
    violations,
    path,
  });

  for (let id = 0; id < graph.states && graph.violations.length === 0; id++) {
    if (graph.states > options.maxStates) return result(false);
    if (id % 4096 === 0) await options.onProgress?.(graph.states);
    graph.expand(id);
  }
  if (graph.violations.length > 0) return result(false, graph.violations, graph.path());

  const path = graph.pathToStuck();
  if (path === undefined) return result(true);
  const message = 'from here, no wait and no command that the record names closes the run';
  return result(true, [options.stuck ?? { invariant: liveness.name, message }], path);
}
