import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { githubRunner } from '../../backends/github/index.js';
import { readPage } from '../../backends/github/pages.js';
import { listAll } from './calls.js';
import { startGithub } from './stand-in.js';

/** Lists 250 runners of ours, while `churn` acts on them between the first page and the second. */
async function sweepWhile(churn, dropLinks = false) {
  const github = await startGithub();
  onTestFinished(github.close);
  const add = (name) => github.addRunner('orgs/acme', name, ['closeout-owner-us']);
  const names = Array.from({ length: 250 }, (_, n) => add(`r${n}`).name);
  github.inject((_, serve) => {
    if (github.exchanges.length === 1) churn(github.at('orgs/acme').runners, add);
    return dropLinks ? { ...serve(), headers: {} } : serve();
  });
  const provider = githubRunner({ baseUrl: github.baseUrl, token: github.token, organization: 'acme' });
  const { resources, complete } = await listAll(provider, { labels: { owner: 'us' } });
  return { names, seen: resources.map(({ name }) => name), complete };
}

test('a few deletions between pages hide nothing', async () => {
  const { names, seen, complete } = await sweepWhile((runners) => runners.splice(0, 9));
  expect({ seen, complete }).toEqual({ seen: names, complete: true });
});

test('a listing that skipped entries says so, even though the total stayed the same', async () => {
  const { seen, complete } = await sweepWhile((runners, add) => {
    for (const { name } of runners.splice(0, 30)) add(`new-${name}`);
  });
  expect(seen).not.toContain('r100');
  expect(complete).toBe(false);
});

test('a proxy that drops the Link header does not cut the listing short', async () => {
  const { names, seen } = await sweepWhile(() => {}, true);
  expect(seen).toEqual(names);
});

/** Reads a list that `between` may change before each page. */
async function readAll(live, between = () => {}) {
  const seen = [];
  let cursor = null;
  for (let requests = 1; ; requests++) {
    const page = await readPage(cursor, async ({ page, perPage }) => {
      between(requests);
      const resources = live.slice((page - 1) * perPage, page * perPage);
      return { resources, linksToNext: page * perPage < live.length };
    });
    seen.push(...page.resources);
    if (page.next === null) return { seen, complete: page.complete, requests };
    cursor = page.next;
  }
}

const entries = (length, prefix = '') => Array.from({ length }, (_, n) => ({ id: `${prefix}${n}` }));

test('whatever comes and goes, a complete listing holds every entry that was there throughout', async () => {
  const edit = fc.record({ at: fc.nat(400), remove: fc.nat(25), add: fc.nat(25) });
  const verdicts = new Set();
  const property = fc.asyncProperty(fc.nat(600), fc.array(fc.array(edit, { maxLength: 3 })), async (size, rounds) => {
    const first = entries(size);
    const live = [...first];
    const { seen, complete } = await readAll(live, (request) => {
      for (const [n, { at, remove, add }] of (rounds[request] ?? []).entries()) {
        live.splice(at, remove, ...entries(add, `${request}.${n}.`));
      }
    });
    const skipped = first.filter((entry) => live.includes(entry) && !seen.includes(entry));
    verdicts.add(complete);
    if (complete) expect(skipped).toEqual([]);
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
  expect(verdicts.size).toBe(2);
});

test('the overlap costs less than half as many requests again', async () => {
  const live = entries(10_000);
  const { seen, complete, requests } = await readAll(live);
  expect({ seen, complete }).toEqual({ seen: live, complete: true });
  expect(requests).toBeLessThan(150);
});
