import { expect, onTestFinished, test } from 'vitest';
import { fakeBackend, virtualClock } from '../../dist/fake-backend/index.js';
import { describeProof, resourcesOf, simulate, verify } from '../../dist/verify/index.js';
import { SecondThread } from '../../dist/verify/second-thread.js';
import { searchesOf } from '../../dist/verify/system/searches.js';

test('the proof holds', { timeout: 600_000 }, async () => {
  const proof = await verify();
  console.log(describeProof(proof).join('\n'));
  expect(proof).toMatchObject({ ok: true, exhaustive: true, counterexample: null });
  expect(proof.invariants.map(({ holds }) => holds)).toEqual(Array(18).fill(true));
  expect(proof.searches.map(({ name }) => name)).toEqual(
    expect.arrayContaining(searchesOf(undefined, false).map(({ name }) => name)),
  );
  expect(proof.searches.filter(({ states }) => states === 0)).toEqual([]);
});

test('a proof that is cut short fails, and vouches for nothing', async () => {
  const proof = await verify({ resources: { host: {} }, maxStates: 100 });
  expect(proof).toMatchObject({ ok: false, exhaustive: false, counterexample: null });
  expect(new Set(proof.invariants.map(({ holds }) => holds))).toEqual(new Set([null]));
  expect(describeProof(proof).at(-1)).toMatch(/CUT SHORT/);
});

test('the second thread vouches only for a search that has run to its end', async () => {
  const searches = searchesOf(undefined, false);
  const thread = new SecondThread(false, 11);
  onTestFinished(() => thread.stop());
  await thread.ended;
  const sizes = await Promise.all(searches.map((_, index) => thread.sizeOf(index, async () => {})));
  const vouched = searches.flatMap(({ name }, index) => (sizes[index] ? [{ name, ...sizes[index] }] : []));
  expect(vouched).toEqual([{ name: 'no host: no fault, database, user together', states: 11, transitions: 10 }]);
});

test("a user's own invariant is checked on a user's own resources, and its counterexample replays", async () => {
  const providers = { key: null, runner: null, volume: {}, cache: {}, dns: { dependsOn: ['host'] } };
  const invariants = [
    {
      name: 'volume-never-rests',
      statement: 'The volume never needs an operator',
      check: ({ record }) => (record.cleanup.resources.volume.resting ? 'the volume rests' : undefined),
    },
  ];
  const resources = resourcesOf(fakeBackend({ clock: virtualClock(), providers }));
  const { ok, counterexample, searches } = await verify({ resources, invariants });

  expect(ok).toBe(false);
  expect(searches.map(({ name }) => name).slice(0, 3)).toEqual([
    'chart: host, volume',
    'chart: host, cache',
    'chart: host, dns',
  ]);
  expect(counterexample).toMatchObject({ invariant: 'volume-never-rests', reproduces: true });
  expect((await simulate(counterexample.scenario, { invariants })).violations).toEqual([
    { invariant: 'volume-never-rests', message: 'the volume rests' },
  ]);
});

test("a user's own resources with no host are proved", async () => {
  const { ok, searches } = await verify({ resources: { staging: { shared: true } } });
  expect(ok).toBe(true);
  expect(searches.map(({ name }) => name)).toContain('custom: any faults in staging, task');
});

test.each([
  [{}, /at least one resource/],
  [{ host: { shared: true } }, /cannot be shared/],
  [{ host: { dependsOn: ['key'] }, key: { dependsOn: ['host'] } }, /in a circle: host → key → host/],
  [{ host: {}, task: {} }, /cannot be called "task"/],
])('a resource set that makes no chart is refused: %j', async (resources, message) => {
  await expect(verify({ resources })).rejects.toThrow(message);
});
