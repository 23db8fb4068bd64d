import { MultiSearch } from '../util/multi-search.js';
import type { Secrets } from './provider.js';
import { secretForms } from './secret-forms.js';

const MASK = Buffer.from('***');
const NOTHING = Buffer.alloc(0);
/** Base64 is wrapped at 64 or 76 columns. A break after a shorter line is no wrap, so such a line is not held back. */
const MIN_WRAP_COLUMNS = 64;
/** The most white space that is taken for one wrap: a line's end, and the next one's indentation. */
const MAX_WRAP_BYTES = 64;
const IS_BASE64 = byteTable(/[\w+/-]/);
const IS_SPACE = byteTable(/[ \t\r\n]/);

/** A search takes time to build, and one list of secrets masks many texts. */
const searches = new WeakMap<readonly string[], MultiSearch>();

/** Hides known values in one stream of bytes. What comes out does not depend on how the stream was cut. */
export interface Masker {
  /** Gives what is safe to pass on. It holds back only a tail that begins some form of a value. */
  push(bytes: Uint8Array): Uint8Array;
  /** Gives what was held back. */
  end(): Uint8Array;
}

/**
 * Replaces each form of each value by `***`. Forms that overlap become one `***`, so that no part of either shows.
 * The list must not change afterwards.
 */
export function createMasker(secrets: readonly string[]): Masker {
  if (!secrets.some(Boolean)) return { push: (bytes) => bytes, end: () => NOTHING };
  const search =
    searches.get(secrets) ??
    new MultiSearch([...new Set(secrets.flatMap(secretForms))].map((form) => Buffer.from(form)));
  searches.set(secrets, search);
  return new SearchingMasker(search);
}

/** The values that a task's output is masked for. */
export function secretValues({ env = {}, files = {} }: Secrets): string[] {
  return [...Object.values(env), ...Object.values(files).map(({ content }) => content)].filter(Boolean);
}

/** The text with each value replaced by `***`. */
export function maskText(text: string, secrets: readonly string[]): string {
  const masker = createMasker(secrets);
  return Buffer.concat([masker.push(Buffer.from(text)), masker.end()]).toString();
}

/** Searches the stream twice over: as it is, and unwrapped, which is without the breaks in wrapped base64. */
class SearchingMasker implements Masker {
  readonly #search: MultiSearch;
  #state = 0;
  #unwrappedState = 0;
  #columns = 0;
  /** The breaks that the unwrapped search has passed over. Like every position here, they count from `#held`'s start. */
  #wraps: Span[] = [];
  #found: Span[] = [];
  #held: Buffer = NOTHING;
  /** The start of `#held` can belong to a value whose mask has already gone out. */
  #maskedBytes = 0;

  constructor(search: MultiSearch) {
    this.#search = search;
  }

  push(bytes: Uint8Array): Uint8Array {
    const from = this.#held.length;
    this.#held = Buffer.concat([this.#held, bytes]);
    this.#scan(from);
    const end = this.#held.length;
    const open = end - this.#search.openLength(this.#state);
    return this.#release(Math.min(open, this.#unwrappedStart(end, this.#search.openLength(this.#unwrappedState))));
  }

  end(): Uint8Array {
    this.#state = 0;
    this.#unwrappedState = 0;
    return this.#release(this.#held.length);
  }

  #scan(from: number): void {
    const search = this.#search;
    const data = this.#held;
    for (let at = from; at < data.length; at++) {
      const byte = data[at] ?? 0;
      const agree = this.#state === this.#unwrappedState;
      this.#state = search.next(this.#state, byte);
      const length = search.foundLength(this.#state);
      if (length > 0) this.#note(at + 1 - length, at + 1);

      if (IS_SPACE[byte] && this.#takeAsWrap(at)) continue;
      this.#columns = IS_BASE64[byte] ? this.#columns + 1 : 0;
      this.#unwrappedState = agree ? this.#state : search.next(this.#unwrappedState, byte);
      const unwrapped = search.foundLength(this.#unwrappedState);
      if (unwrapped > length) this.#note(this.#unwrappedStart(at + 1, unwrapped), at + 1);
    }
  }

  #takeAsWrap(at: number): boolean {
    const last = this.#wraps.at(-1);
    if (last?.end === at && at - last.start < MAX_WRAP_BYTES) last.end++;
    else if (this.#columns >= MIN_WRAP_COLUMNS) this.#wraps.push({ start: at, end: at + 1 });
    else return false;
    this.#columns = 0;
    return true;
  }

  /** Where the last `length` unwrapped bytes before `end` start. */
  #unwrappedStart(end: number, length: number): number {
    let start = end - length;
    for (let index = this.#wraps.length - 1; ; index--) {
      const wrap = this.#wraps[index];
      if (wrap === undefined || wrap.end <= start) return start;
      start -= wrap.end - wrap.start;
    }
  }

  #note(from: number, end: number): void {
    let start = from;
    for (let last = this.#found.at(-1); last && last.end > start; last = this.#found.at(-1)) {
      start = Math.min(start, last.start);
      this.#found.pop();
    }
    this.#found.push({ start, end });
  }

  #release(upTo: number): Uint8Array {
    const parts: Buffer[] = [];
    let position = this.#maskedBytes;
    for (const { start, end } of this.#found) {
      if (start >= upTo) break;
      if (start >= position) parts.push(this.#held.subarray(position, start), MASK);
      position = Math.max(position, end);
    }
    const rest = this.#held.subarray(position, upTo);
    const moved = ({ start, end }: Span): Span => ({ start: start - upTo, end: end - upTo });
    this.#found = this.#found.filter(({ start }) => start >= upTo).map(moved);
    this.#wraps = this.#wraps.filter(({ end }) => end >= upTo).map(moved);
    this.#held = this.#held.subarray(upTo);
    this.#maskedBytes = Math.max(0, position - upTo);
    return parts.length === 0 ? rest : Buffer.concat([...parts, rest]);
  }
}

interface Span {
  readonly start: number;
  end: number;
}

function byteTable(pattern: RegExp): Uint8Array {
  return Uint8Array.from({ length: 256 }, (_, byte) => Number(pattern.test(String.fromCharCode(byte))));
}
