import { expect, type TestContext, test, vi } from 'vitest';
import { e2bHost } from '../../../backends/e2b/index.js';
import { accessOf } from '../../../backends/e2b/settings.js';
import { until, user } from '../../cli/home.js';
import { context, controllerOf, intent, passed } from '../../hosted/calls.js';
import { hostedSuite } from '../../hosted/suite.js';
import { frame, startE2bApi } from './e2b-api.js';

async function open(t: TestContext) {
  const api = await startE2bApi(t);
  const { gateway, key } = api;
  const isCreate = ({ method, url }) => method === 'POST' && url === '/v2/sandboxes';
  return {
    api,
    gateway,
    host: (options = {}) => e2bHost({ baseUrl: gateway.url, token: key, teamId: '', ...options }),
    flags: ['--backend', 'e2b'],
    env: { E2B_API_URL: gateway.url, E2B_API_KEY: key },
    credentialVariables: ['E2B_API_KEY'],
    credentials: () => api.issued,
    expiry: {
      start: () => void Object.assign(api, { isRevoked: true }),
      end: () => void Object.assign(api, { isRevoked: false }),
    },
    count: () => api.sandboxes.size,
    isCreate,
    isDelete: ({ method }) => method === 'DELETE',
    check: { pageOverflow: api.pageSize + 1 },
    creates: () => gateway.seen.filter(isCreate).map(({ body }) => JSON.parse(`${body}`)),
  };
}

hostedSuite(open);

test('the flags choose the template and the network, and the lifetime is the expiry', async (t) => {
  const { env, flags, creates } = await open(t);
  const choices = ['--image', 'mine', '--network', 'none', '--user', 'daemon'];
  const { code, stdout } = await user(t, env).closeout('run', ...flags, ...choices, '--lifetime', '50m', 'id', '-un');
  expect([code, stdout]).toEqual([0, expect.stringContaining('daemon\n')]);
  expect(creates()).toMatchObject([
    { templateID: 'mine', allow_internet_access: false, timeout: 3000, autoPause: false },
  ]);
});

test.for([
  [{ cpus: 2 }, /template sets the CPUs/],
  [{ image: 'a', template: 'b' }, /not both/],
  [{ sandboxUrl: 'http://elsewhere.invalid' }, /no option called "sandboxUrl"/],
] as const)('the params %j are refused with no call', async ([params, words], t) => {
  const { host, gateway } = await open(t);
  await expect(controllerOf(t, host()).run({ argv: ['true'], params: { host: params } })).rejects.toThrow(words);
  expect(gateway.seen).toEqual([]);
});

test.for([
  [{ params: { host: { template: 'missing' } } }, "template 'missing' not found"],
  [{ deadlineMs: 3_600_000 }, 'shorter deadline'],
] as const)('a create with %j that E2B turns down ends the run with the cause', async ([request, words], t) => {
  const { host, creates } = await open(t);
  const record = await controllerOf(t, host()).run({ argv: ['true'], input: null, ...request });
  expect([record, creates().length]).toMatchObject([{ phase: 'failed', task: { reason: 'sandbox-unavailable' } }, 1]);
  expect(JSON.stringify(record)).toContain(words);
});

test('where E2B honours the key, a create that is repeated much later has the same body', async (t) => {
  const { api, host, count } = await open(t);
  api.keys = new Map();
  const wanted = intent();
  const first = await host().create(wanted, context());
  const later = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 300_000);
  const second = await host()
    .create(wanted, context())
    .finally(() => later.mockRestore());
  expect([second, count()]).toEqual([first, 1]);
  await expect(host({ template: 'other' }).create(wanted, context())).rejects.toMatchObject({ kind: 'unknown' });
});

test('a sandbox that nobody deletes ends by its own expiry', async (t) => {
  const { host, count } = await open(t);
  const { id } = await host().create(intent('brief', 1000), context());
  await until(() => count() === 0);
  expect(await host().inspect(id, context())).toBeNull();
});

test('a sandbox that is being killed is not absent while it still answers', async (t) => {
  const { api, host, gateway } = await open(t);
  const { id } = await host().create(intent(), context());
  const sandbox = Object.assign(api.sandboxes.get(id), { state: 'killing' });
  await expect(host().inspect(id, context())).rejects.toMatchObject({
    kind: 'try-later',
    message: expect.stringMatching(/still answers/),
  });
  let looks = 0;
  gateway.fault = async ({ headers }) =>
    void (headers['e2b-sandbox-id'] === id && ++looks === 2 && (await api.kill(sandbox)));
  expect([await host().inspect(id, context()), looks]).toEqual([null, 2]);
});

test('a server that calls every sandbox healthy does not keep one that is gone present', async (t) => {
  const { host, gateway } = await open(t);
  gateway.fault = ({ url }) => url === '/health' && { status: 204 };
  expect(await host().inspect('i1', context())).toBeNull();
});

test("E2B's 404 for a route that it lacks is not absence", async (t) => {
  const { host, gateway } = await open(t);
  const misdirected = host({ baseUrl: `${gateway.url}/v9` });
  await expect(misdirected.inspect('i1', context())).rejects.toThrow(/no matching operation/);
  await expect(misdirected.delete('i1', null, context())).rejects.toThrow(/no matching operation/);
});

test("another team's key never shows a sandbox absent, even a paused one that cannot answer", async (t) => {
  const { api, host, count } = await open(t);
  let key = api.key;
  const own = host({ token: () => key });
  const record = await controllerOf(t, {
    ...own,
    tries: 1,
    delete(id, ...rest) {
      Object.assign(api.sandboxes.get(id), { state: 'paused' });
      key = api.newKey().key;
      return own.delete(id, ...rest);
    },
  }).run({ argv: ['true'], input: null });
  expect([record, count()]).toMatchObject([{ phase: 'needs-reconciliation', task: passed.task }, 1]);
  expect(JSON.stringify(record.cleanup)).toContain('belongs to the E2B key with the hash');
});

test("with a team's id, each of its keys is the same instance, and another team's key is refused", async (t) => {
  const { api, host } = await open(t);
  const instanceOf = (token: string) => host({ token, teamId: api.teamId }).instance(context());
  expect(await instanceOf(api.newKey(api.teamId).key)).toBe(await instanceOf(api.key));
  await expect(instanceOf(api.newKey().key)).rejects.toThrow(/belongs to E2B_TEAM_ID/);
});

test('a paused sandbox is present, is not woken, and may be swept', async (t) => {
  const { api, host, gateway } = await open(t);
  const { id } = await host().create(intent(), context());
  expect(await host().inspect(id, context())).toMatchObject({ running: true });
  Object.assign(api.sandboxes.get(id), { state: 'paused' });
  expect(await host().inspect(id, context())).toMatchObject({ id, running: false });
  await expect(host().report(id, { waitMs: 0 }, context())).rejects.toThrow(/it is paused/);
  expect(gateway.seen.filter(({ headers }) => headers['e2b-sandbox-id'])).toEqual([]);
});

test('a sandbox that E2B kills under its task is a loss of the platform', async (t) => {
  const { api, host } = await open(t);
  const onOutput = () => void [...api.sandboxes.values()].map(api.kill);
  const record = await controllerOf(t, host()).run(
    { argv: ['sh', '-c', 'echo up; sleep 600'], input: null },
    { onOutput },
  );
  expect(record).toMatchObject({ task: { reason: 'platform-loss' }, cleanup: passed.cleanup });
});

test("a command's stream that ends in an error gives that error, and no exit code", async (t) => {
  const { host, gateway } = await open(t);
  const { id } = await host().create(intent(), context());
  const body = Buffer.concat([
    frame({ event: { start: { pid: 1 } } }),
    frame({ error: { code: 'internal', message: 'no fork' } }, 2),
  ]);
  gateway.fault = ({ url }) => url.endsWith('/Start') && { status: 200, body: `${body}` };
  await expect(host().report(id, { waitMs: 0 }, context())).rejects.toMatchObject({
    kind: 'unknown',
    message: expect.stringMatching(/internal: no fork/),
  });
});

test.for([
  [{}, {}, null, 'https://sandbox.e2b.app'],
  [{}, { E2B_DOMAIN: 'own.example' }, null, 'https://49983-i1.own.example'],
  [{}, {}, 'named.example', 'https://49983-i1.named.example'],
  [{}, { E2B_SANDBOX_URL: 'https://all.example/' }, 'named.example', 'https://all.example'],
  [{ baseUrl: 'https://api.own.example' }, { E2B_SANDBOX_URL: 'https://all.example' }, null, 'https://api.own.example'],
] as const)('with %j and %j, a sandbox in the domain %s is sought at %s', ([options, env, named, url], t) => {
  t.onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ['E2B_DOMAIN', 'E2B_API_URL', 'E2B_SANDBOX_URL']) vi.stubEnv(name, env[name]);
  expect(accessOf({ token: 'made-up', ...options }).envdUrl('i1', named)).toBe(url);
});
