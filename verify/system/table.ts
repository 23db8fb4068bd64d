/** Gives each thing that it meets the next number. Things are compared by identity. */
class Numbering {
  readonly #numbers = new Map<unknown, number>();
  /** A table's column mostly gets the same key again. */
  #last: unknown = this;
  #lastNumber = 0;

  of(thing: unknown): number {
    if (thing === this.#last) return this.#lastNumber;
    let number = this.#numbers.get(thing);
    if (number === undefined) {
      number = this.#numbers.size;
      this.#numbers.set(thing, number);
    }
    this.#last = thing;
    this.#lastNumber = number;
    return number;
  }
}

/** Gives each row of integers that it meets the next number. Rows are kept whole, so two never share a number. */
class Rows {
  readonly #width: number;
  #count = 0;
  /** One row after another, in the order of their numbers. */
  #rows: Int32Array;
  /** A hash table with open addressing, at most half full. A slot holds a row's number plus one. */
  #slots = new Int32Array(32);

  constructor(width: number) {
    this.#width = width;
    this.#rows = new Int32Array((this.#slots.length / 2) * width);
  }

  /** Puts a cell in the row that `number` will look for. */
  put(index: number, cell: number): void {
    this.#rows[this.#count * this.#width + index] = cell;
  }

  /** The number of the first row that equals this one. */
  #first(number: number): number {
    const width = this.#width;
    const rows = this.#rows;
    const slots = this.#slots;
    const start = number * width;
    let hash = 0;
    for (let index = 0; index < width; index++) {
      hash = Math.imul(hash ^ (rows[start + index] as number), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    for (; ; hash++) {
      const slot = hash & (slots.length - 1);
      const other = (slots[slot] as number) - 1;
      if (other < 0) {
        slots[slot] = number + 1;
        return number;
      }
      let index = 0;
      while (index < width && rows[other * width + index] === rows[start + index]) index++;
      if (index === width) return other;
    }
  }

  #grow(): void {
    const rows = this.#rows;
    this.#rows = new Int32Array(2 * rows.length);
    this.#rows.set(rows);
    this.#slots = new Int32Array(2 * this.#slots.length);
    for (let number = 0; number < this.#count; number++) this.#first(number);
  }

  number(): number {
    const number = this.#first(this.#count);
    if (number === this.#count && ++this.#count === this.#slots.length / 2) this.#grow();
    return number;
  }
}

/** Gives each list of keys that it meets the next number. The lists all have one length, and keys are compared by identity. */
export class Lists {
  #columns: readonly Numbering[] = [];
  #rows: Rows | undefined;

  of(keys: readonly unknown[]): number {
    if (this.#rows === undefined) {
      this.#columns = keys.map(() => new Numbering());
      this.#rows = new Rows(keys.length);
    }
    const columns = this.#columns;
    if (keys.length !== columns.length) throw new Error(`A table of ${columns.length} keys was given ${keys.length}`);
    for (let index = 0; index < columns.length; index++) {
      const key = keys[index];
      // A whole number stands for itself, with a sign that no other key's number has.
      this.#rows.put(
        index,
        typeof key === 'number' && (key & 0x3fffffff) === key ? ~key : (columns[index] as Numbering).of(key),
      );
    }
    return this.#rows.number();
  }
}

/** How many results are kept in one place, so that a search of millions of states fits in memory. */
export const maxRemembered = 250_000;

/** Values under lists of keys. It starts afresh at `limit` of them. */
export class Table<Value> {
  readonly #limit: number;
  #lists = new Lists();
  #values: (Value | undefined)[] = [];

  constructor(limit = maxRemembered) {
    this.#limit = limit;
  }

  /** The value under these keys. If there is none, or no longer, `make` gives it. */
  at(keys: readonly unknown[], make: () => Value): Value {
    if (this.#values.length >= this.#limit) {
      this.#lists = new Lists();
      this.#values = [];
    }
    // `make` may use this table too, and so have it start afresh.
    const values = this.#values;
    const number = this.#lists.of(keys);
    if (number === values.length) values[number] = undefined;
    let value = values[number];
    if (value === undefined) {
      value = make();
      values[number] = value;
    }
    return value;
  }
}

/** A tree with one level for each key of a list. For few lists, that is quicker than a table. */
export class Tree {
  value: unknown;
  /** The same key mostly comes again, and many a branch has no other. */
  #lastKey: unknown = this;
  #last: Tree = this;
  #all: Map<unknown, Tree> | undefined;

  under(key: unknown): Tree {
    if (key === this.#lastKey) return this.#last;
    if (this.#last !== this) this.#all ??= new Map([[this.#lastKey, this.#last]]);
    let next = this.#all?.get(key);
    if (next === undefined) {
      next = new Tree();
      this.#all?.set(key, next);
    }
    this.#lastKey = key;
    this.#last = next;
    return next;
  }
}

/** A list of keys and values is replaced when it grows, since `push` would make room for 16 more. */
export const noPairs: readonly unknown[] = [];

/** The value that follows `key` in a short list of keys and values, which costs less than a map of each node's own. */
export function valueAfter<Value>(pairs: readonly unknown[], key: unknown): Value | undefined {
  for (let index = 0; index < pairs.length; index += 2) if (pairs[index] === key) return pairs[index + 1] as Value;
  return undefined;
}
