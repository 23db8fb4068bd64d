type Level = Map<unknown, unknown>;

/** A table starts afresh at this size, so that a search of millions of states fits in memory. */
const maxEntries = 50_000;

/** Values under lists of keys, which all have one length and are compared by identity. Put the most varied key last. */
export class Table<Value> {
  readonly #root: Level = new Map();
  #entries = 0;

  /** The value under these keys. If there is none, or no longer, `make` gives it. */
  at<Keys extends readonly unknown[]>(keys: Keys, make: (...keys: NoInfer<Keys>) => Value): Value {
    const last = keys.length - 1;
    let level = this.#root;
    for (let index = 0; index < last; index++) {
      let next = level.get(keys[index]) as Level | undefined;
      if (next === undefined) {
        next = new Map();
        level.set(keys[index], next);
      }
      level = next;
    }
    let value = level.get(keys[last]) as Value | undefined;
    if (value === undefined) {
      value = make(...keys);
      level.set(keys[last], value);
      if (++this.#entries % maxEntries === 0) this.#root.clear();
    }
    return value;
  }
}

/** A pure function that remembers its results. Every argument is in the key, so it must read nothing else that varies. */
export function remembered<Args extends readonly unknown[], Result>(
  compute: (...args: Args) => Result,
): (...args: Args) => Result {
  const table = new Table<Result>();
  return (...args) => table.at(args, compute);
}
