/**
 * Runs a regular expression with no backtracking, so a test costs at most its length times the text's. It takes what
 * globs compile to: groups, alternatives, classes, `*`, `+`, `?`, anchors and lookaheads, with the `s` flag.
 *
 * The text is read from its end. Each step finds the nodes from which the rest of the text can be matched, so the
 * answer of every lookahead is known by the time that it is needed.
 */
export class LinearRegExp {
  #nodeCount = 0;
  /** The last node of each lookahead, inner ones first, and then that of the whole expression. */
  readonly #lasts: Node[] = [];
  readonly #first: Node;
  readonly #steps = new Map<string, Step>();
  #beyondEnd: Step = { live: new Set(), before: new Map() };
  #remembered = 0;

  /** `source` is the source of a valid RegExp, with no lookbehind, back reference or counted repeat. */
  constructor(source: string) {
    this.#first = this.#expression((source.match(TOKEN) ?? []).reverse());
  }

  /** Whether the expression matches from the start of the text, when the text is cut off at any one of `ends`. */
  test(text: string, ends: readonly number[] = [text.length]): boolean {
    const failed: Step[] = new Array(text.length + 1);
    return ends.some((end) => {
      let step = this.#beyondEnd;
      for (let at = end; at >= 0; at--) {
        const code = at === end ? NONE : text.charCodeAt(at);
        const previous = at === 0 ? NONE : text.charCodeAt(at - 1);
        const key = code * 3 + (previous === NONE ? 0 : isWord(previous) ? 1 : 2);
        step = step.before.get(key) ?? this.#stepBack(step, key, previous, code);
        if (failed[at] === step) return false;
        failed[at] = step;
      }
      return step.live.has(this.#first);
    });
  }

  #stepBack(after: Step, key: number, previous: number, code: number): Step {
    const character = String.fromCharCode(code);
    const waiting = new Map(this.#lasts.map((last) => [last.scope, [last]]));
    for (const { scope, reads } of after.live) {
      if (reads?.character.test(character)) waiting.get(scope)?.push(reads.from);
    }
    const live = new Set<Node>();
    for (const nodes of waiting.values()) {
      for (const node of nodes) {
        if (live.has(node)) continue;
        live.add(node);
        if (node.holds?.({ previous, code, live }) ?? true) nodes.push(...node.follows);
      }
    }

    this.#remembered += live.size;
    if (this.#remembered > MAX_REMEMBERED_NODES) {
      this.#steps.clear();
      this.#beyondEnd = { live: new Set(), before: new Map() };
      this.#remembered = 0;
    }
    const name = Array.from(live, ({ id }) => id).join();
    const step = this.#steps.get(name) ?? { live, before: new Map() };
    this.#steps.set(name, step);
    after.before.set(key, step);
    return step;
  }

  /** Reads the whole expression or a lookahead, and returns its first node. The next token is the last in `tokens`. */
  #expression(tokens: string[]): Node {
    const first = this.#node(this.#nodeCount, {});
    this.#lasts.push(this.#alternatives(tokens, first));
    return first;
  }

  #alternatives(tokens: string[], from: Node): Node {
    const follows: Node[] = [];
    let last = from;
    for (let token = tokens.pop(); token !== undefined && token !== ')'; token = tokens.pop()) {
      if (token === '|') follows.push(last);
      last = token === '|' ? from : this.#repeated(token, tokens, last);
    }
    return this.#node(from.scope, { follows: [...follows, last] });
  }

  #repeated(token: string, tokens: string[], from: Node): Node {
    const entry = this.#node(from.scope, { follows: [from] });
    const exit = this.#atom(token, tokens, entry);
    if (!/^[*+?]/.test(tokens.at(-1) ?? '')) return exit;
    const repeat = tokens.pop()?.[0];
    if (repeat !== '?') entry.follows.push(exit);
    return this.#node(from.scope, { follows: repeat === '+' ? [exit] : [exit, from] });
  }

  #atom(token: string, tokens: string[], from: Node): Node {
    if (token === '(' || token === '(?:') return this.#alternatives(tokens, from);
    if (token === '(?=' || token === '(?!') {
      const ahead = this.#expression(tokens);
      return this.#node(from.scope, { follows: [from], holds: ({ live }) => live.has(ahead) === (token === '(?=') });
    }
    const holds = ANCHORS.get(token);
    if (holds) return this.#node(from.scope, { follows: [from], holds });
    return this.#node(from.scope, { reads: { from, character: new RegExp(token === '\\' ? '\\\\' : token, 's') } });
  }

  #node(scope: number, parts: Partial<Node>): Node {
    return { id: this.#nodeCount++, scope, follows: [], ...parts };
  }
}

/** A place in the expression, with the ways to get to it. */
interface Node {
  readonly id: number;
  /** The id of the first node of its lookahead, or of the whole expression. */
  readonly scope: number;
  /** The nodes that lead here without reading a character, provided that `holds` is true. */
  readonly follows: Node[];
  readonly holds?: Condition;
  readonly reads?: { readonly from: Node; readonly character: RegExp };
}

/** The nodes from which the rest of the text can be matched, and the steps already found for one character earlier. */
interface Step {
  readonly live: ReadonlySet<Node>;
  readonly before: Map<number, Step>;
}

type Condition = (place: { previous: number; code: number; live: ReadonlySet<Node> }) => boolean;

/** The character code before a text's start and after its end. */
const NONE = -1;
const MAX_REMEMBERED_NODES = 500_000;
const TOKEN =
  /\[(?:\\.|[^\]\\])*\]|\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|c[a-zA-Z]|[0-3][0-7]{2}|[0-7]{2}|[^c])|\((?:\?[:=!])?|[*+?]\??|./gs;
const ANCHORS = new Map<string, Condition>([
  ['^', ({ previous }) => previous === NONE],
  ['$', ({ code }) => code === NONE],
  ['\\b', ({ previous, code }) => isWord(previous) !== isWord(code)],
  ['\\B', ({ previous, code }) => isWord(previous) === isWord(code)],
]);

function isWord(code: number): boolean {
  return (code >= 97 && code <= 122) || (code >= 65 && code <= 90) || (code >= 48 && code <= 57) || code === 95;
}
