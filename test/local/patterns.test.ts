import fc from 'fast-check';
import picomatch from 'picomatch';
import { describe, expect, test } from 'vitest';
import { filePattern, isWithin, pathPrefixes, patternProblem } from '../../backends/file-patterns.js';
import { tidyPath } from '../../util/paths.js';

const joined = (pieces: fc.Arbitrary<string>, maxLength: number, separator = ''): fc.Arbitrary<string> =>
  fc.array(pieces, { minLength: 1, maxLength }).map((all) => all.join(separator));

const pathsOf = (name: fc.Arbitrary<string>): fc.Arbitrary<string> =>
  joined(
    name.filter((text) => text !== '.' && text !== '..'),
    3,
    '/',
  );

describe('a pattern matches what picomatch does', () => {
  const atom = fc.constantFrom(
    ...'a b 1 . - é * * * ? ** / / /**/ [ab] [^a] [!a] [a-c] [[:digit:]] [[:alpha:]-] {1..3} {a..c} \\. \\- \\d'.split(
      ' ',
    ),
  );
  const { glob } = fc.letrec<{ glob: string; group: string }>((tie) => ({
    glob: joined(fc.oneof({ maxDepth: 2 }, { arbitrary: atom, weight: 4 }, { arbitrary: tie('group'), weight: 1 }), 4),
    group: fc
      .tuple(
        fc.constantFrom('{', '(', '@(', '?(', '*(', '+(', '!('),
        fc.array(tie('glob'), { minLength: 1, maxLength: 2 }),
      )
      .map(([open, globs]) => (open === '{' ? `{${globs.join(',')},b}` : `${open}${globs.join('|')})`)),
  }));
  const noise = joined(fc.constantFrom(...'ab1./***?+@!|,^$"-:\\()[]{}'), 7);
  const paths = fc.array(pathsOf(joined(fc.constantFrom(...'aaabb1.-!é\n'), 3)), { minLength: 30, maxLength: 30 });

  test.each([
    ['well formed', glob],
    ['of any punctuation', noise],
  ])('when it is %s', (_, patterns) => {
    let matched = 0;
    fc.assert(
      fc.property(patterns.map(tidyPath), paths, (text, all) => {
        fc.pre(/[*?[\]{}()\\]/.test(text) && patternProblem(text) === undefined);
        const oracle = picomatch(text, { dot: true, nonegate: true, windows: false, flags: 's' });
        const expected = all.filter((path) => isWithin(path, text) || pathPrefixes(path).some((step) => oracle(step)));
        expect(all.filter(filePattern(text).matches)).toEqual(expected);
        matched += expected.length;
      }),
      { seed: 1, numRuns: 3000 },
    );
    expect(matched).toBeGreaterThan(2000);
  });
});

describe('matching ends', () => {
  const dashes = '-'.repeat(250);
  test.each([
    ['many stars', '*-*-*-*-*-*-*-*-*-*.log', dashes, `${dashes}.log`],
    ['many globstars', `${'**/a/'.repeat(30)}b`, `${'a/'.repeat(200)}c`, `${'a/'.repeat(200)}b`],
    ['nested extglobs', '+(@(+(-)|?-)?(-))x', dashes, `${dashes}x`],
    ['nested negations', `${'*!(x'.repeat(20)}${')'.repeat(20)}y`, dashes, `${dashes}y`],
    ['a product of braces', `${'{-,--}'.repeat(100)}x`, dashes.slice(100), `${dashes.slice(100)}x`],
    ['a product of ranges', `${'*{1..9}'.repeat(40)}x`, '1'.repeat(250), `${'1'.repeat(250)}x`],
    ['parts that match in both ways', `${'**/[a]/'.repeat(30)}b`, `${'[a]/a/'.repeat(99)}c`, `${'[a]/a/'.repeat(99)}b`],
  ])('with %s', (_, text, other, named) => {
    expect(patternProblem(text)).toBeUndefined();
    expect([other, named].filter(filePattern(text).matches)).toEqual([named]);
  });

  test.each([
    ['*'.repeat(2001), 'longer than 2000 characters'],
    ['*(?<!a).js', 'lookbehind'],
    ['(*)\\1', 'back reference'],
    ['a/\\\\\\\\', 'four backslashes'],
    ['[][:alpha:', 'unfinished class'],
  ])('with a refused pattern, which matches only its own name (%#)', (text, words) => {
    expect(patternProblem(text)).toContain(words);
    expect(['a', 'b.js', text].filter(filePattern(text).matches)).toEqual([text]);
  });
});

describe('a part that spells a name matches it', () => {
  test.each([
    ['app/(shop)/*.html', 'app/(shop)/index.html', 'app/(shop)/index.js'],
    ['app/(shop)/*.html', 'app/shop/index.html', 'app/(cart)/index.html'],
    ['app/[id]/**/*.js', 'app/[id]/a/b/c.js', 'app/[ID]/c.js'],
    ['**/[...slug]/page.js', 'a/b/[...slug]/page.js', 'a/[...slug]/b/page.js'],
    ['(a)/(b)/(c)', '(a)/b/(c)/below', '(a)/(c)'],
    ['(shop)/{a/b,c}/*.js', '(shop)/a/b/x.js', '(shop)/a/x.js'],
    ['(shop)/!(a)/x', '(shop)/b/x', '(shop)/a/x'],
    ['{{name}/*.txt', '{{name}/a.txt', 'name/a.txt'],
    ['a(/b)/*', 'a(/b)/c', 'a(/b)'],
    ['a\\b/*', 'a\\b/c', 'ab/c'],
    ['c++/(x)/*', 'c++/(x)/y', 'cc/(x)/y'],
  ])('%s matches %s, and not %s', (text, named, other) => {
    const pattern = filePattern(text);
    expect([named, other].filter(pattern.matches)).toEqual([named]);
    expect(pathPrefixes(named).slice(0, -1).every(pattern.reaches)).toBe(true);
  });

  test('whatever its punctuation', () => {
    fc.assert(
      fc.property(pathsOf(joined(fc.constantFrom(...'ab.*?+@!|,"\\()[]{}'), 5)), (folder) => {
        const pattern = filePattern(`**/${folder}/*.js`);
        expect(pattern.matches(`src/${folder}/x.js`)).toBe(true);
        expect(pattern.reaches(`src/${folder}`)).toBe(true);
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});
