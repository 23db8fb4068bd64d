import { maxRemembered, noPairs, Table, Tree, valueAfter } from './table.js';

/** They set off arrays and objects, so that no value's cells begin with all those of another. */
const marks = { array: Symbol(), object: Symbol(), end: Symbol() };

/** What `flatten` last wrote, which may be followed by the rest of something longer. */
const cells: unknown[] = [];

/** Writes all that plain data holds from `start` on, and gives its end. A map or a class's instance stands for itself. */
function flatten(value: object, start: number): number {
  let end = start + 1;
  if (Array.isArray(value)) {
    cells[start] = marks.array;
    for (let index = 0; index < value.length; index++) end = put(value[index], end);
  } else if (value.constructor === Object) {
    cells[start] = marks.object;
    for (const key in value) {
      cells[end] = key;
      end = put(value[key as keyof object], end + 1);
    }
  } else cells[start] = value;
  cells[end] = marks.end;
  return end + 1;
}

function put(value: unknown, index: number): number {
  if (typeof value === 'object' && value !== null) return flatten(value, index);
  cells[index] = value;
  return index + 1;
}

/** A hash of 30 bits, which V8 keeps unboxed. */
function hashOf(length: number): number {
  let hash = 0;
  for (let index = 0; index < length; index++) {
    const cell = cells[index];
    const number = typeof cell === 'string' ? cell.length : typeof cell === 'number' ? cell | 0 : cell === true ? 1 : 2;
    hash = (Math.imul(hash, 0x01000193) + number) & 0x3fffffff;
  }
  return hash;
}

function isWritten(other: readonly unknown[]): boolean {
  for (let index = 0; index < other.length; index++) {
    if (cells[index] !== other[index] && !Object.is(cells[index], other[index])) return false;
  }
  return true;
}

/** What one search remembers. Equal values share one object, so a pure function finds its earlier result by identity. */
export class Memo {
  /** If not, every step is computed afresh. That is what the tests and the benchmark compare the search with. */
  readonly remembers: boolean;
  readonly #byHash = new Map<number, { readonly value: object; readonly cells: readonly unknown[] }[]>();
  readonly #records = new Table<object>();
  readonly #known = new Set<object>();
  /** Each function with its results. */
  #results: readonly unknown[] = noPairs;
  #count = 0;

  constructor(remembers = true) {
    this.remembers = remembers;
  }

  /** The one object for all plain data that equals this. */
  one<Value extends object>(value: Value): Value {
    if (!this.remembers || this.#known.has(value)) return value;
    const length = flatten(value, 0);
    const hash = hashOf(length);
    const similar = this.#byHash.get(hash) ?? [];
    for (const other of similar) if (isWritten(other.cells)) return other.value as Value;
    this.#byHash.set(hash, [...similar, { value, cells: cells.slice(0, length) }]);
    this.#known.add(value);
    return value;
  }

  /** As `one`, except that an unchanged part stays the object that it was, by which `Canon` knows it. */
  ifNew<Part extends object>(before: Part | undefined, after: Part): Part {
    return after === before ? after : this.one(after);
  }

  /** A pure function's result, which is remembered. Every argument is in the key, so it must read nothing else that varies. */
  of<Args extends readonly unknown[], Result>(
    compute: (memo: Memo, ...args: Args) => Result,
    ...args: NoInfer<Args>
  ): Result {
    if (!this.remembers) return compute(this, ...args);
    let leaf = valueAfter<Tree>(this.#results, compute);
    if (leaf === undefined) {
      leaf = new Tree();
      this.#results = this.#results.toSpliced(0, 0, compute, leaf);
    }
    for (let index = 0; index < args.length; index++) leaf = leaf.under(args[index]);
    if (leaf.value === undefined) {
      leaf.value = compute(this, ...args);
      if (++this.#count % maxRemembered === 0) this.#results = noPairs;
    }
    return leaf.value as Result;
  }

  /** The one object for all records that have these same entries, one for each of the search's resources. */
  record<Entries extends object>(entries: Entries): Entries {
    return this.remembers ? (this.#records.at(Object.values(entries), () => entries) as Entries) : entries;
  }
}
