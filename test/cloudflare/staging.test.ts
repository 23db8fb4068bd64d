import { execFileSync } from 'node:child_process';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { cloudflareStaging } from '../../backends/cloudflare/index.js';
import { checkSharedProvider } from '../../verify/testing/conformance/index.js';
import { context, intent } from '../github/calls.js';
import { answering, losingAnswers } from '../github/loopback.js';
import { denied, failure, startCloudflare, unavailable } from './stand-in.js';

let cloudflare: Awaited<ReturnType<typeof startCloudflare>>;
beforeEach(async () => {
  cloudflare = await startCloudflare();
});
afterEach(() => cloudflare.close());

const staging = (options = {}) => cloudflareStaging({ ...cloudflare.options, ...options });
const whole = (id) => ({ versions: [{ id, percentage: 100 }] });

/** One run's calls, with the stand-in's first version for its baseline. */
function run(id = 'a', version = cloudflare.candidate, options = {}) {
  const [provider, call] = [staging(options), context({ version })];
  return {
    capture: () => provider.capture(intent(id), null, call),
    readBack: () => provider.capture(intent(id), whole(cloudflare.baseline), call),
    change: () => provider.change(intent(id), whole(cloudflare.baseline), call),
    restore: () => provider.restore(intent(id), whole(cloudflare.baseline), call),
  };
}

test('it keeps every rule of the conformance suite', async () => {
  const result = await checkSharedProvider(staging(), {
    params: { version: cloudflare.candidate },
    outage: cloudflare.disruption(() => unavailable),
    failRestores: cloudflare.disruption(answering('POST', denied)),
    foreignChange: {
      start: () => cloudflare.deploy(cloudflare.upload()),
      end: () => cloudflare.deploy(cloudflare.baseline),
    },
  });
  expect(result.rules.filter(({ status }) => status !== 'passed')).toEqual([]);
});

test('repeating a change or a restore deploys nothing more', async () => {
  const { change, restore } = run();
  for (const step of [change, change, restore, restore]) await step();
  const history = cloudflare.deployments.map(({ versions }) => versions[0].version_id);
  expect(history).toEqual([cloudflare.baseline, cloudflare.candidate, cloudflare.baseline]);
});

test("a second run cannot take the first one's change for its baseline", async () => {
  await run('a').change();
  const held = { kind: 'try-later', resourceOnly: true, message: expect.stringContaining('Run a has staged') };
  await expect(run('b').capture()).rejects.toMatchObject(held);
  await run('a').restore();
  expect((await run('b').capture()).snapshot).toEqual(whole(cloudflare.baseline));
});

test('of two runs that read the same baseline, the second neither changes nor restores', async () => {
  await run('a').change();
  await expect(run('b', cloudflare.upload()).change()).rejects.toMatchObject({ kind: 'try-later' });
  await run('b').restore();
  expect(cloudflare.active()).toEqual([cloudflare.candidate]);
});

test('of two changes sent at once through one provider, only the first deploys', async () => {
  const provider = staging();
  const change = (id) =>
    provider.change(intent(id), whole(cloudflare.baseline), context({ version: cloudflare.candidate }));
  const results = await Promise.allSettled([change('a'), change('b')]);
  expect(results).toMatchObject([{ status: 'fulfilled' }, { reason: { kind: 'try-later' } }]);
  expect(cloudflare.received('POST')).toHaveLength(1);
});

test('a run of the same id under another owner is another run', async () => {
  await run('a').change();
  await expect(staging().capture(intent('a', { owner: 'them' }), null, context())).rejects.toThrow(/has staged/);
});

test("a run that stages the baseline's own version still holds the Worker until it restores", async () => {
  const first = run('a', cloudflare.baseline);
  await first.change();
  expect((await first.readBack()).snapshot).not.toEqual(whole(cloudflare.baseline));
  await expect(run('b').capture()).rejects.toThrow(/has staged/);
  await first.restore();
  expect((await first.readBack()).snapshot).toEqual(whole(cloudflare.baseline));
});

test('a repeated change is not refused because its baseline has aged since', async () => {
  await run().change();
  for (let uploads = 0; uploads < 95; uploads++) cloudflare.upload();
  await expect(run().change()).resolves.toBeUndefined();
});

test('a deployment made after the baseline was read is not overwritten by the change', async () => {
  const theirs = cloudflare.upload();
  cloudflare.deploy(theirs);
  await expect(run().change()).rejects.toMatchObject({ kind: 'refused' });
  expect(cloudflare.active()).toEqual([theirs]);
});

test('a deployment made during the run is foreign and stays, even if it is of the same version', async () => {
  await run().change();
  cloudflare.deploy(cloudflare.candidate);
  await run().restore();
  expect(await run().capture()).toEqual({ snapshot: whole(cloudflare.candidate), foreign: true });
});

test('a restore that would bring back older secrets is refused, unless forceRestore is set', async () => {
  const rotated = cloudflare.upload('second');
  await run('a', rotated).change();
  const refusal = { kind: 'refused', message: expect.stringMatching(/API_KEY \(error 10220\).*older secrets/) };
  await expect(run().restore()).rejects.toMatchObject(refusal);
  await run('a', rotated, { forceRestore: true }).restore();
  expect(cloudflare.active()).toEqual([cloudflare.baseline]);
});

test.each([
  ['a lost answer', losingAnswers('POST'), { kind: 'unknown' }],
  ["a gateway's error", answering('POST', unavailable), { kind: 'unknown' }],
  ['a 200 that is no success', answering('POST', failure(200, 5, 'No')), { kind: 'unknown' }],
  ['a failed read before it', losingAnswers('GET'), { kind: 'try-later' }],
  ['a denial', () => denied, { kind: 'refused' }],
  [
    'a rate limit',
    answering('POST', { status: 429, headers: { 'retry-after': '300' } }),
    { kind: 'try-later', retryAfterMs: 300_000 },
  ],
])('a change that meets %s is sorted', async (_, fault, sorted) => {
  cloudflare.inject(fault);
  await expect(run().change()).rejects.toMatchObject(sorted);
});

test('the manual command passes each value to Wrangler as it is, and has no token', () => {
  const version = `it's $(echo odd); "very"`;
  const baseUrl = `${cloudflare.origin}/a;b&c'd`;
  const command = staging({ baseUrl }).manualRestore(whole(version), {});
  const npx = `npx() { printf '%s\\n' "$CLOUDFLARE_ACCOUNT_ID" "$CLOUDFLARE_API_BASE_URL" "$@"; }`;
  const words = execFileSync('sh', ['-c', `${npx}; ${command}`], { encoding: 'utf8' }).trimEnd();
  const { accountId, worker, token } = cloudflare.options;
  expect(words.split('\n')).toEqual([accountId, baseUrl, 'wrangler', 'rollback', version, '--name', worker]);
  expect(command).not.toContain(token);
});

test('bad options and params are refused with the reason', () => {
  expect(() => staging({ accountId: 'acme' })).toThrow(/accountId must be 32 hex digits/);
  expect(() => staging({ worker: '../other' })).toThrow(/worker must be a Worker's name/);
  expect(() => staging().check({})).toThrow(/version must be the full id/);
  expect(() => staging().check({ version: cloudflare.candidate, worker: 'app' })).toThrow(/Unrecognized key/);
});
