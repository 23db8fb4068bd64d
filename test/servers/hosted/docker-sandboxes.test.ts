import { Readable } from 'node:stream';
import { expect, type TestContext, test, vi } from 'vitest';
import { dockerSandboxHost } from '../../../backends/docker-sandboxes/index.js';
import { piecesOf } from '../../../backends/rented/multipart.js';
import { until, user } from '../../cli/home.js';
import { context, controllerOf, expectRoundTrip, intent, passed } from '../../hosted/calls.js';
import { hostedSuite } from '../../hosted/suite.js';
import { startDockerApi } from './docker-api.js';

async function open(t: TestContext) {
  const api = await startDockerApi(t);
  const { gateway, baseUrl, hubUrl, pats } = api;
  const isCreate = ({ method, url }) => method === 'POST' && url.endsWith('/v1/sandboxes');
  return {
    api,
    gateway,
    host: (options = {}) =>
      dockerSandboxHost({ baseUrl, hubUrl, username: 'ada', personalAccessToken: pats.ada, ...options }),
    flags: ['--backend', 'docker-sandboxes'],
    env: { DOCKER_SANDBOXES_URL: baseUrl, DOCKER_SANDBOXES_HUB_URL: hubUrl, DOCKER_ID: 'ada', DOCKER_PAT: pats.ada },
    credentialVariables: ['DOCKER_PAT'],
    credentials: () => [pats.ada, ...api.issued],
    expiry: {
      start: () => void Object.assign(api, { isRevoked: true }),
      end: () => void Object.assign(api, { isRevoked: false }),
    },
    count: () => api.sandboxes.size,
    isCreate,
    isDelete: ({ method }) => method === 'DELETE',
    check: { pageOverflow: api.pageSize + 1, moveRevision: (id: string) => api.change(api.sandboxes.get(id)) },
    creates: () => gateway.seen.filter(isCreate).map(({ body }) => JSON.parse(`${body}`)),
    sent: (route: string) => gateway.seen.filter(({ url }) => url.includes(route)).length,
  };
}

hostedSuite(open);

test('the flags choose the image, the smallest size that fits and the network, and the lifetime is the expiry', async (t) => {
  const { env, flags, creates } = await open(t);
  const choices = ['--image', 'node:22', '--memory', '5g', '--network', 'none', '--user', 'daemon'];
  const { code, stdout } = await user(t, env).closeout('run', ...flags, ...choices, '--lifetime', '50m', 'id', '-un');
  expect([code, stdout]).toEqual([0, expect.stringContaining('daemon\n')]);
  expect(creates()).toMatchObject([
    {
      imageRef: 'node:22',
      resources: { cpus: 4, memoryMib: '8192' },
      networkPolicies: [{ mode: 'denyAll' }],
      features: { timeouts: { timeout: '3000s', onTimeout: 'delete', autoResume: false } },
    },
  ]);
});

test.for([
  [{ cpus: 17 }, /largest size/],
  [{ network: 'host' }, /network can only be "none"/],
  [{ baseUrl: 'http://elsewhere.invalid' }, /no option called "baseUrl"/],
] as const)('the params %j are refused with no call', async ([params, words], t) => {
  const { host, gateway } = await open(t);
  await expect(controllerOf(t, host()).run({ argv: ['true'], params: { host: params } })).rejects.toThrow(words);
  expect(gateway.seen).toEqual([]);
});

test('a create that another process repeats much later has the same body, and gives the same sandbox', async (t) => {
  const { host, count } = await open(t);
  const wanted = intent();
  const first = await host().create(wanted, context());
  const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 300_000);
  const second = await host()
    .create(wanted, context())
    .finally(() => later.mockRestore());
  expect([second, count()]).toEqual([first, 1]);
  await expect(host({ image: 'other' }).create(wanted, context())).rejects.toMatchObject({ kind: 'unknown' });
});

test('a run that outlasts the memory of its key still gets one sandbox', async (t) => {
  const { api, host, count } = await open(t);
  api.pageSize = 1;
  await host().create(intent('before'), context());
  const wanted = intent('long', 48 * 3_600_000);
  const first = await host().create(wanted, context());
  api.keys.clear();
  expect([await host().create(wanted, context()), count()]).toEqual([first, 2]);
});

test('a create that asks for a feature which the account lacks is refused, and is not sought', async (t) => {
  const { host, gateway, isCreate } = await open(t);
  gateway.fault = (request) => isCreate(request) && { status: 501, body: '{"code":"unimplemented"}' };
  await expect(host().create(intent(), context())).rejects.toMatchObject({ kind: 'refused' });
});

test('a sandbox that nobody deletes ends by its own expiry', async (t) => {
  const { host, count } = await open(t);
  const { id } = await host().create(intent('brief', 1000), context());
  await until(() => count() === 0);
  expect(await host().inspect(id, context())).toBeNull();
});

test('a run waits for a slow start, and is not verified until a slow delete has ended', async (t) => {
  const { api, host, count, sent } = await open(t);
  Object.assign(api, { startMs: 1000, deleteMs: 1500 });
  expect([await controllerOf(t, host()).run({ argv: ['true'], input: null }), count()]).toMatchObject([passed, 0]);
  expect(sent('force=true')).toBe(1);
});

test('an image that cannot be pulled is sandbox-unavailable, with the cause, and its sandbox is removed', async (t) => {
  const { host, count } = await open(t);
  const controller = controllerOf(t, { ...host({ image: 'missing' }), tries: 1 });
  const record = await controller.run({ argv: ['true'], input: null });
  expect([record, count()]).toMatchObject([{ task: { reason: 'sandbox-unavailable' }, cleanup: passed.cleanup }, 0]);
  expect(JSON.stringify(record.task)).toContain('the image cannot be pulled');
});

test('a session goes on when its tokens run out and its endpoint moves', async (t) => {
  const { api, host, sent } = await open(t);
  const sandbox = await controllerOf(t, host()).open({ input: null });
  await sandbox.writeFile('big', Buffer.alloc(200_000, 'x'));
  expect([sent('auth/token'), sent('endpoint-credentials') <= 2]).toEqual([1, true]);
  api.accessTokens.clear();
  api.endpointTokens.clear();
  expect(await sandbox.exec(['echo', 'renewed'])).toMatchObject({ exitCode: 0, stdout: 'renewed\n' });
  for (const one of api.sandboxes.values()) api.change(one, { place: 2 });
  expect((await sandbox.readFile('big')).length).toBe(200_000);
  expect(await sandbox.finish()).toMatchObject(passed);
});

test("an endpoint's token is replaced before it expires", async (t) => {
  const { api, host, gateway } = await open(t);
  api.endpointTokenMs = 20_000;
  expect(await controllerOf(t, host()).run({ argv: ['true'], input: null })).toMatchObject(passed);
  const tokens = gateway.seen.filter(({ url }) => url.endsWith('/exec')).map(({ headers }) => headers.authorization);
  expect(new Set(tokens).size).toBe(tokens.length);
});

test('files above the limit of the plain calls go both ways as streams', async (t) => {
  const { host, sent } = await open(t);
  await expectRoundTrip(t, host());
  expect([sent('files/upload'), sent('files/download')]).toEqual([1, 1]);
});

test("a task's output is whole though the API cuts that of a command, and an answer that is cut says so", async (t) => {
  const { api, host } = await open(t);
  const sandbox = await controllerOf(t, host()).open({ input: null });
  const { stdout } = await sandbox.exec(['seq', '100000']);
  expect([stdout.length, stdout.slice(-7)]).toEqual([588_895, '100000\n']);
  api.outputBytes = 20;
  const [id] = api.sandboxes.keys();
  await expect(host().report(id, { waitMs: 0 }, context())).rejects.toThrow(/cut the command's output/);
  api.outputBytes = 2 ** 16;
  await sandbox.finish();
});

test('once /v1 is no longer served, its "notFound" is not absence', async (t) => {
  const { api, host } = await open(t);
  const { id } = await host().create(intent(), context());
  api.isServed = false;
  await expect(host().inspect(id, context())).rejects.toThrow(/notFound/);
  await expect(host().delete(id, '"v1"', context())).rejects.toThrow(/notFound/);
  await expect(host().list({ labels: { owner: 'tests' } }, null, context())).rejects.toThrow(/notFound/);
});

test('a "notFound" is not absence while a later page of the listing has the sandbox', async (t) => {
  const { api, host, gateway } = await open(t);
  api.pageSize = 1;
  await host().create(intent('before'), context());
  const { id } = await host().create(intent(), context());
  gateway.fault = ({ url }) => url.endsWith(`/${id}`) && { status: 404, body: '{"code":"notFound"}' };
  expect(await host().inspect(id, context())).toMatchObject({ id });
});

test('another account leaves a run open, and any token of its own account closes it', async (t) => {
  const { api, env, flags, count } = await open(t);
  const me = user(t, env);
  await me.closeout('open', '--id', 'mine', ...flags);
  const asBob = await me.start(['finish', 'mine'], { env: { DOCKER_ID: 'bob', DOCKER_PAT: api.pats.bob } }).done;
  expect([asBob.code === 0, count()]).toEqual([false, 1]);
  expect(asBob.stdout + asBob.stderr).toContain('belongs to Docker account uuid-of-ada');
  const token = { DOCKER_PAT: '', DOCKER_SANDBOXES_TOKEN: api.accessToken('ada') };
  await me.start(['finish', 'mine'], { env: token }).done;
  expect([(await me.json('show', 'mine')).value, count()]).toMatchObject([passed, 0]);
});

test('a wrong personal access token is refused with advice, and is not quoted', async (t) => {
  const { host, creates } = await open(t);
  const error = await host({ personalAccessToken: 'dckr_pat_wrong' })
    .create(intent(), context())
    .catch((thrown) => thrown);
  expect([error.kind, creates()]).toEqual(['refused', []]);
  expect(error.message).toBe(
    'The sign-in to Docker failed: POST /hub/v2/auth/token gave 401. Check DOCKER_ID and DOCKER_PAT.',
  );
});

test('the sweep may remove a stopped sandbox, and leaves one that is up to its expiry', async (t) => {
  const { api, host } = await open(t);
  const { id } = await host().create(intent(), context());
  await until(() => api.sandboxes.get(id)?.status === 'running');
  expect(await host().inspect(id, context())).toMatchObject({ running: true });
  api.change(api.sandboxes.get(id), { status: 'stopped' });
  expect(await host().inspect(id, context())).toMatchObject({ id, running: false });
});

test('a streamed file is the same wherever its pieces break, and one that is cut short throws', async () => {
  const content = 'a\r\n--par\r\n\r\n--';
  const body = Buffer.from(`--part\r\nContent-Disposition: attachment; name=content\r\n\r\n${content}\r\n--part--`);
  async function read(...pieces: Buffer[]) {
    const parts = await Readable.from(piecesOf('multipart/mixed; boundary="part"', Readable.from(pieces))).toArray();
    return parts.map(({ name, bytes }) => (name === 'content' ? `${bytes}` : '')).join('');
  }
  for (let at = 0; at < body.length; at++) {
    expect(await read(body.subarray(0, at), body.subarray(at))).toBe(content);
    await expect(read(body.subarray(0, at))).rejects.toThrow(/cut short/);
  }
});
