/**
 * Finds many byte strings in one pass over a stream, by Aho and Corasick's method. A state stands for the longest tail
 * of what was read that begins one of the strings. The first state is 0.
 */
export class MultiSearch {
  /** The length of the longest string. */
  readonly longest: number;
  readonly #fromFirst = new Int32Array(256);
  // These are indexed by state. The states form a tree, in which a child has read one byte more than its parent.
  readonly #byte: Uint8Array;
  readonly #firstChild: Int32Array;
  readonly #sibling: Int32Array;
  readonly #depth: Int32Array;
  readonly #shorterTail: Int32Array;
  readonly #found: Int32Array;

  constructor(strings: readonly Uint8Array[]) {
    const sorted = strings.toSorted(compare);
    const size = sorted.reduce((sum, string, at) => sum + string.length - sharedLength(string, sorted[at - 1]), 1);
    this.longest = sorted.reduce((most, { length }) => Math.max(most, length), 0);
    this.#byte = new Uint8Array(size);
    this.#firstChild = new Int32Array(size);
    this.#sibling = new Int32Array(size);
    this.#depth = new Int32Array(size);
    this.#shorterTail = new Int32Array(size);
    this.#found = new Int32Array(size);

    // The tree grows one level at a time, since a state's shorter tail must be complete before the state is made.
    let count = 1;
    let growing = sorted.map((string) => ({ string, state: 0 }));
    for (let depth = 1; growing.length > 0; depth++) {
      growing = growing.filter(({ string }) => string.length >= depth);
      for (const one of growing) {
        const byte = one.string[depth - 1] ?? 0;
        one.state = this.#child(one.state, byte) || this.#add(count++, one.state, byte, depth);
        if (one.string.length === depth) this.#found[one.state] = depth;
      }
    }
  }

  next(state: number, byte: number): number {
    for (let tail = state; tail !== 0; tail = this.#shorterTail[tail] ?? 0) {
      const child = this.#child(tail, byte);
      if (child !== 0) return child;
    }
    return this.#fromFirst[byte] ?? 0;
  }

  /** The length of the longest string that ends here, or 0. */
  foundLength(state: number): number {
    return this.#found[state] ?? 0;
  }

  /** The length of the longest tail that could still grow into a string. */
  openLength(state: number): number {
    let tail = state;
    while (tail !== 0 && this.#firstChild[tail] === 0) tail = this.#shorterTail[tail] ?? 0;
    return this.#depth[tail] ?? 0;
  }

  #child(state: number, byte: number): number {
    let child = this.#firstChild[state] ?? 0;
    while (child !== 0 && this.#byte[child] !== byte) child = this.#sibling[child] ?? 0;
    return child;
  }

  #add(state: number, parent: number, byte: number, depth: number): number {
    const tail = parent === 0 ? 0 : this.next(this.#shorterTail[parent] ?? 0, byte);
    this.#byte[state] = byte;
    this.#depth[state] = depth;
    this.#shorterTail[state] = tail;
    this.#found[state] = this.foundLength(tail);
    this.#sibling[state] = this.#firstChild[parent] ?? 0;
    this.#firstChild[parent] = state;
    if (parent === 0) this.#fromFirst[byte] = state;
    return state;
  }
}

function compare(a: Uint8Array, b: Uint8Array): number {
  const at = sharedLength(a, b);
  return (a[at] ?? -1) - (b[at] ?? -1);
}

function sharedLength(string: Uint8Array, other: Uint8Array | undefined): number {
  let length = 0;
  while (length < string.length && string[length] === other?.[length]) length++;
  return length;
}
