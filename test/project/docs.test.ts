import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { eventTypes } from '../../events/event.js';
import { sweepEventTypes } from '../../events/sweep-event.js';
import { simulate } from '../../verify/index.js';
import { invariants, liveness } from '../../verify/invariants.js';
import { filesMatching, read, root } from './sources.js';

const pages = filesMatching(/^(docs\/)?[\w-]+\.md$/);
/** Layout aside, since the formatter wraps an excerpt differently once it has lost its indentation. */
const squeezed = (code) =>
  code
    .replace(/\s+/g, '')
    .replace(/,([)\]}])/g, '$1')
    .replace(/;$/, '');

test.each(pages)('each code block in %s is an excerpt of a file that CI runs', (page) => {
  const blocks = [
    ...read(page).matchAll(/(?:<!-- from (\S+) -->\s*)?^```(?:[jt]s|javascript|typescript)\n([\s\S]*?)^```/gm),
  ];
  const stale = blocks.filter(
    ([, file, code]) => !/^(examples|test)\//.test(file) || !squeezed(read(file)).includes(squeezed(code)),
  );
  expect(stale.map(([block]) => block)).toEqual([]);
});

test.each(pages)('each relative link in %s leads to a file', (page) => {
  const targets = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => target);
  expect(targets.filter((target) => !existsSync(join(root, dirname(page), target)))).toEqual([]);
});

test.each(pages)('each link to a heading in %s finds it', (page) => {
  const anchorsOf = (path) =>
    [...read(path).matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\(([\w./-]*)#([^)]+)\)/g)].filter(
    ([, target, anchor]) => !anchorsOf(target ? join(dirname(page), target) : page).includes(anchor),
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test.each(pages)('each source path that %s names exists', (page) => {
  const paths = [...read(page).matchAll(/`([\w-]+\/[\w./-]*(?:\.[jt]s|\/))`/g)].map(([, path]) => path);
  expect(paths.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});

test('the README lists every page of the manual', () => {
  expect(pages.filter((page) => page.startsWith('docs/') && !read('README.md').includes(`(${page})`))).toEqual([]);
});

test('the manual has every event type, and states every invariant as the proof does', () => {
  expect(
    Object.keys({ ...eventTypes, ...sweepEventTypes }).filter(
      (type) => !read('docs/record.md').includes(`\`${type}\``),
    ),
  ).toEqual([]);
  expect([...invariants, liveness].filter(({ statement }) => !read('docs/guarantees.md').includes(statement))).toEqual(
    [],
  );
});

test('the scenario in the manual holds', async () => {
  const [, json] = read('docs/testing.md').match(/```json\n([\s\S]*?)```/);
  expect(await simulate(JSON.parse(json))).toMatchObject({ mismatches: [], violations: [] });
});
