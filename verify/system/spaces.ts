import { Canon } from './canonical.js';
import { Keys } from './keys.js';
import type { Move } from './move.js';
import { movesOf, plainMove, sendMove, urgentMove } from './moves.js';
import type { System } from './system.js';

/** A canonical system, and how many faults were spent on the way to it, where they are counted. */
export interface Node {
  readonly system: System;
  readonly faults: number;
}

/** Which moves a search takes, and which states it counts as one. */
export interface Space {
  readonly canon: Canon;
  /** A move that is taken at once, with no alternative. */
  forced(system: System): Move | undefined;
  /** Each move from a node, with the count of faults after it. */
  moves(node: Node): (readonly [Move, number])[];
  /** Nodes are one state if their keys are equal item by item. No item is an object. */
  key(node: Node): readonly unknown[];
}

function tools(): { readonly canon: Canon; readonly keys: Keys } {
  const canon = new Canon();
  return { canon, keys: new Keys(canon) };
}

function wholeKey(keys: Keys, system: System, ...more: unknown[]): unknown[] {
  const { plan, position } = system.state;
  const key = [position.value.usage, keys.work(system), keys.aftermath(system), ...more];
  for (const { resource } of plan.inventory) key.push(keys.resource(system, resource));
  return key;
}

/** The plain product: every interleaving and any number of faults. It is only small enough for a small model. */
export function unreduced(): Space {
  const { canon, keys } = tools();
  return {
    canon,
    forced: urgentMove,
    moves: ({ system }) => movesOf(system).map((move) => [move, 0]),
    key: ({ system }) => wholeKey(keys, system),
  };
}

/** Whether a region rests after a move and the events that follow at once. It is taken to, if these do not end. */
function restsAfter(canon: Canon, first: Move): boolean {
  let move: Move | undefined = first;
  for (let count = 0; count < 20; count++) {
    const reached: System | undefined = move.apply().at(-1);
    if (reached === undefined) return false;
    if (reached.state.position.is(first.region, 'resting')) return true;
    move = urgentMove(canon.of(reached));
    if (move === undefined) return false;
  }
  return true;
}

/**
 * Of the moves of a teardown, those of the first region that has a call in flight and is not about to rest. An operator
 * decides for all resting regions at once, so it matters whether a region comes to rest before a decision or after it.
 */
function firstRegionOnly(canon: Canon, { state }: System, moves: readonly Move[]): readonly Move[] {
  for (const region of ['task', ...state.plan.inventory.map(({ resource }) => resource)]) {
    const own = moves.filter((move) => move.region === region);
    const isCalling = own.some(({ note }) => note.kind === 'call' || note.kind === 'ending');
    if (isCalling && !own.some((move) => restsAfter(canon, move))) return own;
  }
  return moves;
}

/** A class, since V8 would compile the search's loop again for each new set of closures. */
class Together implements Space {
  readonly canon: Canon = new Canon();
  readonly #keys = new Keys(this.canon);
  readonly #maxFaults: number;
  readonly #inTurn: boolean;

  constructor(maxFaults: number, inTurn: boolean) {
    this.#maxFaults = maxFaults;
    this.#inTurn = inTurn;
  }

  forced(system: System): Move | undefined {
    return urgentMove(system) ?? sendMove(system, () => true);
  }

  moves({ system, faults }: Node): (readonly [Move, number])[] {
    const left = this.#maxFaults - faults;
    const costOf = ({ kind }: Move): number => Number(kind === 'fault' || kind === 'stall');
    const all = movesOf(system, left > 0).filter((move) => costOf(move) <= left);
    const isPlainTeardown =
      this.#inTurn &&
      !system.state.plan.inventory.some(({ deleteAfter }) => deleteAfter?.length) &&
      left === 0 &&
      system.state.position.is('artifacts', 'settled');
    return (isPlainTeardown ? firstRegionOnly(this.canon, system, all) : all).map((move) => [
      move,
      faults + costOf(move),
    ]);
  }

  key({ system, faults }: Node): readonly unknown[] {
    return wholeKey(this.#keys, system, faults, system.trouble);
  }
}

/**
 * All regions together, over every order of their replies, with at most `maxFaults` faults anywhere. A stall counts as
 * a fault. Each call goes out as soon as it is due, since its effect and its reply can still come at any later time.
 *
 * With `inTurn`, a teardown that has no fault left to spend runs one region after another. By then no region reads
 * another's state and no crash can tie them together, so every order ends in the same states.
 */
export function together(maxFaults: number, inTurn: boolean): Space {
  return new Together(maxFaults, inTurn);
}

/** A space with other moves. */
export function withMoves(space: Space, moves: Space['moves']): Space {
  return { canon: space.canon, forced: (system) => space.forced(system), moves, key: (node) => space.key(node) };
}

/**
 * The part of a space in which the first fault strikes before every resource exists. From then on nothing reads whether
 * a create was idempotent, so the rest is the same as with providers that differ only in that.
 */
export function beginningEarly(space: Space): Space {
  return withMoves(space, (node) => {
    const { plan, position } = node.system.state;
    const isCreating = plan.inventory.some(({ resource }) => ['planned', 'creating'].includes(position.of(resource)));
    return space.moves(node).filter(([, faults]) => node.faults > 0 || faults === 0 || isCreating);
  });
}

/** The task and the artifacts are finished, and the host's teardown has begun. */
function isTearingDownHost({ state: { position } }: System): boolean {
  return position.is('artifacts', 'settled') && position.value.host !== 'present';
}

/**
 * Any number of faults in one resource's region and, with the host, in the task's and the artifacts' if they are named.
 * Every other region runs at once and without faults, and stays out of the key.
 *
 * That loses nothing of the resource. It learns of the others only through three signals, each of which comes once: it
 * is wanted, it is no longer wanted, it may go. A cancellation gives the second at any moment, and a region that may go
 * can be slow to start, which covers a late third. A crash reaches every region, and is a move here too.
 */
export function focusedOn(resource: string, ...work: readonly ('task' | 'artifacts')[]): Space {
  const { canon, keys } = tools();
  const own = new Set([resource, 'run', ...work]);
  // After the stop, all that is left of the task is a reply that is kept as evidence, and it commutes with the rest.
  const isOwn = ({ state: { position, context } }: System, region: string): boolean =>
    own.has(region) &&
    (region !== 'task' ||
      context.task.owesLastAsk ||
      !['collecting', 'held', 'complete', 'missing'].includes(position.value.artifacts));
  return {
    canon,
    forced: (system) => urgentMove(system) ?? plainMove(system, (region) => !isOwn(system, region)),
    moves: ({ system }) =>
      movesOf(system)
        .filter(({ region }) => isOwn(system, region))
        .map((move) => [move, 0]),
    key({ system }) {
      const { position } = system.state;
      const start = [position.value.usage, position.is('task', 'settled'), keys.resource(system, resource)];
      if (resource !== 'host' && work.length === 0) return start;
      return [...start, isTearingDownHost(system) ? keys.atRisk(system) : keys.work(system)];
    },
  };
}
