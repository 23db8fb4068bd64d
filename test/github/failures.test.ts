import { inspect } from 'node:util';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { githubRunner } from '../../backends/github/index.js';
import { context, intent } from './calls.js';
import { startLoopback } from './loopback.js';
import { notFound, primaryRateLimit, secondaryRateLimit, startGithub, unavailable } from './stand-in.js';

let github: Awaited<ReturnType<typeof startGithub>>;
beforeEach(async () => {
  github = await startGithub();
});
afterEach(() => github.close());

const runner = (options = {}) =>
  githubRunner({ baseUrl: github.baseUrl, token: github.token, repository: 'acme/app', ...options });
const createError = (options = {}) =>
  runner(options)
    .create(intent(), context())
    .then(
      () => expect.unreachable('the create succeeded'),
      (error) => error,
    );
const later = { date: 'Mon, 01 Jan 2001 00:00:00 GMT', 'retry-after': 'Mon, 01 Jan 2001 00:02:00 GMT' };

test.each([
  ['the hourly limit, as 403', primaryRateLimit(1800), 'try-later', 1_800_000],
  ['the hourly limit, as 429', primaryRateLimit(90, 429), 'try-later', 90_000],
  ['a secondary limit', secondaryRateLimit(7), 'try-later', 7000],
  ['a secondary limit with no retry-after', secondaryRateLimit(null), 'try-later', 60_000],
  ['a retry-after that is a date', () => ({ status: 429, headers: later }), 'try-later', 120_000],
  ['a denial', () => ({ status: 403, body: { message: 'Resource not accessible' } }), 'refused', undefined],
  ['a missing permission', () => notFound, 'refused', undefined],
  ["a gateway's error", () => unavailable, 'unknown', undefined],
  ['a broken connection', () => 'drop', 'unknown', undefined],
  ['a body cut short', () => 'cut', 'unknown', undefined],
  ['a success with an empty body', () => ({ status: 201 }), 'unknown', undefined],
  ['a 302, which may follow a success', () => ({ status: 302, headers: { location: '/' } }), 'unknown', undefined],
])('a create that meets %s is sorted, and sent once', async (_, fault, kind, retryAfterMs) => {
  github.inject(fault);
  expect(await createError()).toMatchObject({ kind, retryAfterMs, resourceOnly: false });
  expect(github.exchanges).toHaveLength(1);
});

test('a create that never connected is to be tried later', async () => {
  await github.close();
  expect(await createError()).toMatchObject({ kind: 'try-later', message: expect.stringContaining('ECONNREFUSED') });
});

test('a create that the controller stopped waiting for is unknown', async () => {
  const waiting = new AbortController();
  github.inject((_, serve) => {
    waiting.abort();
    return serve();
  });
  const create = runner().create(intent(), { ...context(), signal: waiting.signal });
  await expect(create).rejects.toMatchObject({ kind: 'unknown' });
});

test.each([
  ['a sign-in page', { status: 200, body: '<html>Sign in</html>' }],
  ['an empty object', { status: 200, body: {} }],
  ['a conflict', { status: 409, body: { message: 'Conflict' } }],
])('%s is not an empty listing', async (_, answer) => {
  github.inject(() => answer);
  await expect(runner().list({ labels: { owner: 'us' } }, null, context())).rejects.toThrow(`gave ${answer.status}`);
});

test('a token function is asked for each request, and a line end after the token does no harm', async () => {
  const tokens = ['expired', `${github.token}\r\n`];
  const provider = runner({ token: async () => tokens.shift() });
  await expect(provider.create(intent(), context())).rejects.toThrow(/Bad credentials\. Check that the token/);
  expect(await provider.create(intent(), context())).toHaveProperty('id');
});

test('no error shows the token', async () => {
  github.inject(({ headers }) => ({ status: 400, body: { message: `Bad header: ${headers.authorization}` } }));
  const echoed = await createError();
  const unsendable = await createError({ token: `${github.token}\nsecond line` });
  const thrown = await createError({ token: () => Promise.reject(new Error(`Cannot renew ${github.token}`)) });
  expect([echoed.kind, unsendable.kind, thrown.kind]).toEqual(['refused', 'refused', 'try-later']);
  expect(inspect([echoed, unsendable, thrown.message])).not.toContain(github.token);
});

test('a reply of the wrong shape is not quoted, since it may hold the config', async () => {
  github.inject((_, serve) => ({ status: 201, body: { ...serve().body, runner: github.configs[0] } }));
  const error = await createError();
  expect(error.message).toContain('unexpected shape at runner');
  expect(inspect(error)).not.toContain(github.configs[0]);
});

test('a renamed repository is followed', async () => {
  github.inject(({ method, url }, serve) => {
    const headers = { location: url.href.replace('/app/', '/renamed/') };
    return url.pathname.includes('/app/') ? { status: method === 'GET' ? 301 : 307, headers } : serve();
  });
  const { id } = await runner().create(intent(), context());
  expect(await runner().inspect(id, context())).toMatchObject({ id });
  expect(github.at('repos/acme/renamed').runners).toHaveLength(1);
});

test('a redirect to another origin is refused, and nothing is sent there', async () => {
  const elsewhere = await startLoopback(() => notFound);
  onTestFinished(elsewhere.close);
  github.inject(() => ({ status: 307, headers: { location: elsewhere.origin } }));
  expect(await createError()).toMatchObject({ kind: 'refused', message: expect.stringContaining(elsewhere.origin) });
  expect(elsewhere.exchanges).toEqual([]);
});

test('a loop of redirects ends', async () => {
  github.inject(({ url }) => ({ status: 307, headers: { location: url.href } }));
  expect(await createError()).toMatchObject({ kind: 'refused', message: expect.stringContaining('redirected more') });
});
