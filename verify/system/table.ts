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
  #count = 0;
  readonly #width: number;
  #mask = 15;
  /** A hash table with open addressing. A slot holds a row's number plus one, and then the row. */
  #slots: Int32Array;

  constructor(width: number) {
    this.#width = width;
    this.#slots = new Int32Array((this.#mask + 1) * (width + 1));
  }

  /** Where the row that starts at `source[start]` is, or else the free slot that it would take. */
  #slotOf(source: Int32Array, start: number): number {
    const width = this.#width;
    const slots = this.#slots;
    let hash = 0;
    for (let index = 0; index < width; index++) {
      hash = Math.imul(hash ^ (source[start + index] as number), 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    for (; ; hash++) {
      const slot = (hash & this.#mask) * (width + 1);
      if (slots[slot] === 0) return slot;
      let index = 0;
      while (index < width && slots[slot + 1 + index] === source[start + index]) index++;
      if (index === width) return slot;
    }
  }

  #put(slot: number, mark: number, source: Int32Array, start: number): void {
    this.#slots[slot] = mark;
    for (let index = 0; index < this.#width; index++) this.#slots[slot + 1 + index] = source[start + index] as number;
  }

  #grow(): void {
    const old = this.#slots;
    this.#slots = new Int32Array(2 * old.length);
    this.#mask = 2 * this.#mask + 1;
    for (let slot = 0; slot < old.length; slot += this.#width + 1) {
      if (old[slot] !== 0) this.#put(this.#slotOf(old, slot + 1), old[slot] as number, old, slot + 1);
    }
  }

  of(row: Int32Array): number {
    const slot = this.#slotOf(row, 0);
    const mark = this.#slots[slot] as number;
    if (mark !== 0) return mark - 1;
    this.#put(slot, ++this.#count, row, 0);
    if (this.#count > 0.7 * this.#mask) this.#grow();
    return this.#count - 1;
  }
}

/** Gives each list of keys that it meets the next number. The lists all have one length, and keys are compared by identity. */
export class Lists {
  #columns: readonly Numbering[] = [];
  #row = new Int32Array(0);
  #rows: Rows | undefined;

  of(keys: readonly unknown[]): number {
    if (this.#rows === undefined) {
      this.#columns = keys.map(() => new Numbering());
      this.#row = new Int32Array(keys.length);
      this.#rows = new Rows(keys.length);
    }
    const row = this.#row;
    if (keys.length !== row.length) throw new Error(`A table of ${row.length} keys was given ${keys.length}`);
    for (let index = 0; index < row.length; index++) {
      const key = keys[index];
      // A whole number stands for itself, with a sign that no other key's number has.
      row[index] =
        typeof key === 'number' && (key & 0x3fffffff) === key ? ~key : (this.#columns[index] as Numbering).of(key);
    }
    return this.#rows.of(row);
  }
}

/** Values under lists of keys. It starts afresh at `limit` of them, so that a search of millions of states fits in memory. */
export class Table<Value> {
  readonly #limit: number;
  #lists = new Lists();
  #values: (Value | undefined)[] = [];

  constructor(limit = 250_000) {
    this.#limit = limit;
  }

  /** The value under these keys. If there is none, or no longer, `make` gives it. */
  at<Keys extends readonly unknown[]>(keys: Keys, make: (...keys: NoInfer<Keys>) => Value): Value {
    if (this.#values.length >= this.#limit) {
      this.#lists = new Lists();
      this.#values = [];
    }
    // `make` may use this table too, and so have it start afresh.
    const values = this.#values;
    const number = this.#lists.of(keys);
    if (number === values.length) values.push(undefined);
    let value = values[number];
    if (value === undefined) {
      value = make(...keys);
      values[number] = value;
    }
    return value;
  }
}

/** The value that follows `key` in a short list of keys and values, which costs less than a map of each node's own. */
export function valueAfter<Value>(pairs: readonly unknown[], key: unknown): Value | undefined {
  for (let index = 0; index < pairs.length; index += 2) if (pairs[index] === key) return pairs[index + 1] as Value;
  return undefined;
}
