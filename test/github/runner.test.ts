import fc from 'fast-check';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { githubRunner } from '../../backends/github/index.js';
import { context, intent } from './calls.js';
import { notFound, startGithub } from './stand-in.js';

let github: Awaited<ReturnType<typeof startGithub>>;
beforeEach(async () => {
  github = await startGithub();
});
afterEach(() => github.close());

const runner = (options = {}) =>
  githubRunner({ baseUrl: github.baseUrl, token: github.token, repository: 'acme/app', ...options });
const registered = () => github.at('repos/acme/app').runners;

test("the config is a secret, under the name that GitHub's runner reads", async () => {
  const { secrets } = await runner().create(intent(), context());
  expect(secrets).toEqual({ env: { ACTIONS_RUNNER_INPUT_JITCONFIG: github.configs[0] } });
});

test('params choose the repository and add labels, and a label is sent once whatever its case', async () => {
  const provider = runner({ labels: ['linux', 'GPU'], runnerGroupId: 7 });
  await provider.create(intent(), context({ repository: 'acme/other', labels: ['gpu', 'large'] }));
  expect(registered()).toEqual([]);
  expect(github.at('repos/acme/other').runners).toMatchObject([{ name: 'closeout-run-1', runner_group_id: 7 }]);
  expect(github.received('POST')[0].body.labels).toEqual([
    ...['linux', 'gpu', 'large'],
    ...['closeout-owner-us', 'closeout-run-run-1', 'closeout-expiry-1800000000'],
  ]);
});

test('a scope names the server and the target, however they are spelled', () => {
  const provider = runner({ baseUrl: `${github.baseUrl}/`, repository: undefined, organization: 'Acme' });
  expect(provider.scope).toBe(`${github.baseUrl}/orgs/acme/actions/runners`);
  expect(provider.scopeOf({ labels: ['gpu'] })).toBe(provider.scope);
  expect(provider.scopeOf({ repository: 'Acme/App' })).toBe(runner().scope);
});

test('any ownership labels read back exactly, though GitHub ignores their case', async () => {
  const value = fc.oneof(fc.stringMatching(/^[aA_1.-]{1,8}$/), fc.stringMatching(/^[\w.-]{63}$/));
  const provider = runner();
  let count = 0;
  const property = fc.asyncProperty(value, value, async (owner, run) => {
    const wanted = intent(`r${count++}`, { owner, run });
    const { id } = await provider.create(wanted, context());
    expect((await provider.inspect(id, context())).labels).toEqual(wanted.labels);
  });
  await fc.assert(property, { seed: 5, numRuns: 30, examples: [['A'.repeat(63), '_aA__A']] });
});

test('a runner that was given a second owner has none', async () => {
  const { id } = await runner().create(intent(), context());
  registered()[0].labels.push({ name: 'closeout-owner-them', type: 'custom' });
  expect((await runner().inspect(id, context())).labels).toEqual({ run: 'run-1', expiry: '1800000000' });
});

test.each([
  ['offline', false, false],
  ['online', false, true],
  ['offline', true, true],
])('a runner that is %s with busy %s has running %s', async (status, busy, running) => {
  const { id } = await runner().create(intent(), context());
  Object.assign(registered()[0], { status, busy });
  expect(await runner().inspect(id, context())).toMatchObject({ running });
});

test('a busy runner is to be tried later, and holds up no other run', async () => {
  const { id } = await runner().create(intent(), context());
  registered()[0].busy = true;
  await expect(runner().delete(id, null, context())).rejects.toMatchObject({
    kind: 'try-later',
    resourceOnly: true,
    message: expect.stringContaining('still running a job'),
  });
});

test('a name that is taken is refused, and its runner is left alone', async () => {
  const theirs = github.addRunner('repos/acme/app', intent().name);
  await expect(runner().create(intent(), context())).rejects.toMatchObject({ kind: 'refused', resourceOnly: true });
  expect(registered()).toEqual([theirs]);
});

test('one request confirms that a runner is gone, however many others there are', async () => {
  const { id } = await runner().create(intent(), context());
  registered().length = 0;
  for (let n = 0; n < 500; n++) github.addRunner('repos/acme/app', `other-${n}`);
  expect(await runner().inspect(id, context())).toBeNull();
  expect(github.received('GET').filter(({ url }) => url.search)).toHaveLength(1);
});

test('a 404 from a moment without permission is not absence', async () => {
  const { id } = await runner().create(intent(), context());
  github.inject(() => {
    github.inject();
    return notFound;
  });
  expect(await runner().inspect(id, context())).toMatchObject({ id });
});

test.each([
  [{ token: undefined }, /token must be a token/],
  [{ organization: 'acme' }, /either repository or organization/],
  [{ repository: undefined }, /either repository or organization/],
  [{ repository: 'app' }, /repository must be written as OWNER\/NAME/],
  [{ baseUrl: '127.0.0.1/api/v3' }, /baseUrl must be an http or https URL/],
  [{ baseUrl: 'http://me:hunter2@127.0.0.1' }, /^(?!.*hunter2).*baseUrl must have no user, password/],
  [{ repo: 'acme/app' }, /has no option called "repo"/],
])('the options %j are refused with the reason', (options, message) => {
  expect(() => runner(options)).toThrow(message);
});

test.each([
  [{ repository: 'acme/..' }, /OWNER\/NAME/],
  [{ repository: 'acme/app?x=1' }, /OWNER\/NAME/],
  [{ labels: ['linux,x64'] }, /no comma/],
  [{ labels: ['x'.repeat(256)] }, /1 to 255 characters/],
  [{ labels: ['Closeout-Owner-them'] }, /carry ownership/],
  [{ labels: Array.from({ length: 97 }, (_, n) => `l${n}`) }, /97 at most/],
  [{ label: 'gpu' }, /Unrecognized key: "label"/],
])('bad params are a bad request (%#)', (params, message) => {
  const error = expect.objectContaining({ code: 'bad-request', message: expect.stringMatching(message) });
  expect(() => runner().check(params)).toThrow(error);
});
