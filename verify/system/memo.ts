import type { World } from '../../fake-backend/provider-state.js';
import { Table } from './table.js';

/** A hash of 30 bits, which V8 keeps unboxed. */
function mixed(hash: number, number: number): number {
  return (Math.imul(hash, 0x01000193) + number) & 0x3fffffff;
}

function hashOf(value: unknown): number {
  if (typeof value === 'string') return mixed(value.length, value.charCodeAt(value.length - 3) | 0);
  if (typeof value === 'number') return value & 0x3fffffff;
  if (typeof value !== 'object' || value === null) return value === true ? 1 : 2;
  let hash = 3;
  if (Array.isArray(value)) for (let index = 0; index < value.length; index++) hash = mixed(hash, hashOf(value[index]));
  else for (const key in value) hash = mixed(hash + key.length, hashOf(value[key as keyof object]));
  return hash;
}

/** Whether plain data is equal at every depth, and has its keys in one order. */
function areEqual(one: unknown, other: unknown): boolean {
  if (Object.is(one, other)) return true;
  if (typeof one !== 'object' || typeof other !== 'object' || one === null || other === null) return false;
  if (Array.isArray(one) || Array.isArray(other)) {
    if (!Array.isArray(one) || !Array.isArray(other) || one.length !== other.length) return false;
    for (let index = 0; index < one.length; index++) if (!areEqual(one[index], other[index])) return false;
    return true;
  }
  // A map or a class's instance holds more than its keys show.
  if (one.constructor !== Object || other.constructor !== Object) return false;
  const keys = Object.keys(other);
  let index = 0;
  for (const key in one)
    if (key !== keys[index++] || !areEqual(one[key as keyof object], other[key as keyof object])) return false;
  return index === keys.length;
}

/** What one search remembers. Equal values share one object, so a pure function finds its earlier result by identity. */
export class Memo {
  /** If not, every step is computed afresh. That is what the tests and the benchmark compare the search with. */
  readonly remembers: boolean;
  readonly #byHash = new Map<number, object[]>();
  readonly #worlds = new Table<World>();
  readonly #known = new Set<object>();
  readonly #functions = new Map<unknown, unknown>();

  constructor(remembers = true) {
    this.remembers = remembers;
  }

  /** The one object for all plain data that equals this. */
  one<Value extends object>(value: Value): Value {
    if (!this.remembers || this.#known.has(value)) return value;
    const hash = hashOf(value);
    const similar = this.#byHash.get(hash) ?? [];
    for (const other of similar) if (areEqual(value, other)) return other as Value;
    this.#byHash.set(hash, [...similar, value]);
    this.#known.add(value);
    return value;
  }

  /** As `one`, except that an unchanged part stays the object that it was, by which `Canon` knows it. */
  ifNew<Part extends object>(before: Part | undefined, after: Part): Part {
    return after === before ? after : this.one(after);
  }

  /** A pure function, which remembers its results. Every argument is in the key, so it must read nothing else that varies. */
  of<Args extends readonly unknown[], Result>(
    compute: (memo: Memo, ...args: Args) => Result,
  ): (...args: Args) => Result {
    let known = this.#functions.get(compute) as ((...args: Args) => Result) | undefined;
    if (known === undefined) {
      const table = new Table<Result>();
      const afresh = (...args: Args): Result => compute(this, ...args);
      known = this.remembers ? (...args) => table.at(args, afresh) : afresh;
      this.#functions.set(compute, known);
    }
    return known;
  }

  /** The one object for all worlds that have these same providers. */
  world(world: World): World {
    return this.remembers ? this.#worlds.at(Object.values(world), () => world) : world;
  }
}
