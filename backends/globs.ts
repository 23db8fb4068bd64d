import picomatch from 'picomatch';
import { LinearRegExp } from '../util/linear-regexp.js';

const MAX_GLOB_LENGTH = 2000;

export function hasGlobSyntax(text: string): boolean {
  return /[*?[\]{}()\\]/.test(text);
}

export function globProblem(glob: string): string | undefined {
  if (glob.length > MAX_GLOB_LENGTH)
    return `is longer than ${MAX_GLOB_LENGTH} characters. Split it into several patterns`;
  if (/\(\?<|[({].*\\[1-9]/s.test(glob)) {
    return 'has a lookbehind, a named group or a back reference. Use *, ?, **, [a-z], {a,b} or !(a)';
  }
  // picomatch's parser never returns from these.
  if (/\0|\\{4}$|\[.[a-z]{4,6}:$/s.test(glob)) {
    return 'has a NUL character, or ends in an unfinished class or four backslashes. Write ? for such a character';
  }
  return undefined;
}

/**
 * Tests whether a glob names a tidy path or a folder above it. Each part of the glob also matches the name that it
 * spells, as `[id]` does in `app/[id]/*.js`. A glob that has a problem matches nothing.
 */
export function globMatcher(glob: string): (path: string) => boolean {
  if (globProblem(glob) !== undefined) return () => false;
  const whole = compile(glob);
  const parts = glob.split('/');
  // A part with no punctuation matches its own name already.
  const spelled = new Set(parts.filter((part) => /[^\w.-]/.test(part)));
  let byParts: ((names: readonly string[]) => boolean) | undefined;

  return (path) => {
    if (path === '.') return false;
    const names = path.split('/');
    let end = -1;
    const ends = names.map((name) => (end += name.length + 1));
    if (whole.test(path, ends)) return true;
    if (!names.some((name) => spelled.has(name))) return false;
    byParts ??= partsMatcher(parts);
    return byParts(names);
  };
}

/** Matches the start of a path part by part, where a part takes the name that it spells or what it matches as a glob. */
function partsMatcher(parts: readonly string[]): (names: readonly string[]) => boolean {
  const steps = parts.map((part, index) => {
    const length = groupLength(parts.slice(index));
    const glob = parts.slice(index, index + length).join('/');
    const isDeep = length > 1 || glob.includes('**');
    return { part, length, isDeep, expression: hasGlobSyntax(glob) ? compile(glob) : undefined };
  });

  return (names) => {
    // `taken[n]` holds each number of names that the first n parts can match.
    const taken: Set<number>[] = [new Set([0])];
    const add = (index: number, count: number): void => {
      taken[index] = (taken[index] ?? new Set<number>()).add(count);
    };
    for (const [index, { part, length, isDeep, expression }] of steps.entries()) {
      const starts = taken[index] ?? [];
      if (part === '**') {
        for (let to = Math.min(...starts); to <= names.length; to++) add(index + 1, to);
        continue;
      }
      for (const from of starts) {
        if (names[from] === part) add(index + 1, from + 1);
        const last = isDeep ? names.length : Math.min(from + 1, names.length);
        for (let to = from + 1; expression && to <= last; to++) {
          if (!taken[index + length]?.has(to) && expression.test(names.slice(from, to).join('/')))
            add(index + length, to);
        }
      }
    }
    return taken[parts.length] !== undefined;
  };
}

/** How many of these parts the first one's brackets span: two for `{a/b,c}`, and one if they close at once or never. */
function groupLength(parts: readonly string[]): number {
  let open = 0;
  for (const [index, part] of parts.entries()) {
    for (const [token] of part.matchAll(/\\.|[[\](){}]/gs)) {
      if (token.length === 1) open += '[({'.includes(token) ? 1 : -1;
    }
    if (open <= 0) return index + 1;
  }
  return 1;
}

/** picomatch only translates the glob, since a RegExp can take years over `*-*-*-*-*-*.log` and a name of dashes. */
function compile(glob: string): LinearRegExp {
  if (globProblem(glob) !== undefined) return new LinearRegExp('[]');
  const { source } = picomatch.makeRe(glob, { dot: true, nonegate: true, windows: false, flags: 's' });
  return new LinearRegExp(source.replaceAll('\\.{1,2}', '\\.\\.?').replaceAll('\\.{0,1}', '\\.?'));
}
