import { ApiClient, AuthenticationError, ConnectionConfig, Sandbox, SandboxNotFoundError } from 'e2b';
import { expect, type TestContext, test } from 'vitest';
import { e2bHost } from '../../../backends/e2b/index.js';
import { context, expectRoundTrip, intent } from '../../hosted/calls.js';
import { startE2bApi } from './e2b-api.js';

async function open(t: TestContext) {
  const api = await startE2bApi(t);
  const { url } = api.gateway;
  // Every address is given, so that no variable can lead the SDK anywhere else.
  const options = {
    apiKey: api.key,
    apiUrl: url,
    sandboxUrl: url,
    domain: 'stand-in.invalid',
    debug: false,
    retries: 0,
  };
  return { api, options, host: e2bHost({ baseUrl: url, token: api.key, teamId: api.teamId }) };
}

test("E2B's own SDK accepts the stand-in's answers on every route that the adapter uses", async (t) => {
  const { api, options, host } = await open(t);
  const takeRoutes = () =>
    new Set(api.gateway.seen.splice(0).map(({ method, url }) => `${method} ${url.replace(/\?.*|i[\da-f]{20}/g, '')}`));
  await expectRoundTrip(t, host);
  await host.list({ labels: { owner: 'tests' } }, null, context());
  const ofAdapter = takeRoutes();

  api.pageSize = 1;
  const lifecycle = { onTimeout: 'kill', autoResume: false } as const;
  const wanted = { ...options, metadata: { 'a.b': 'c' }, timeoutMs: 600_000, allowInternetAccess: false, lifecycle };
  const [sandbox, second] = [await Sandbox.create('base', wanted), await Sandbox.create('base', wanted)];
  await Sandbox.create('base', options);
  const { sandboxId } = sandbox;
  expect(await sandbox.getInfo()).toMatchObject({ sandboxId, state: 'running', metadata: { 'a.b': 'c' } });
  const pages = Sandbox.list({ ...options, query: { metadata: { 'a.b': 'c' } } });
  expect([await pages.nextItems(), await pages.nextItems(), pages.hasNext]).toMatchObject([
    [{ sandboxId }],
    [{ sandboxId: second.sandboxId }],
    false,
  ]);

  const asRoot = { user: 'root' };
  expect(await sandbox.files.write('/tmp/é/file', 'text', asRoot)).toMatchObject({ name: 'file', path: '/tmp/é/file' });
  const copied = await sandbox.commands.run('cp /tmp/é/file /tmp/copy; id -u', asRoot);
  expect([copied, await sandbox.files.read('/tmp/copy', asRoot)]).toMatchObject([
    { exitCode: 0, stdout: '0\n' },
    'text',
  ]);
  await expect(sandbox.commands.run('echo no >&2; exit 3', asRoot)).rejects.toMatchObject({
    exitCode: 3,
    stderr: 'no\n',
  });

  const params = { path: { teamID: api.teamId }, query: { metric: 'concurrent_sandboxes' } } as const;
  const { data } = await new ApiClient(new ConnectionConfig(options)).api.GET('/teams/{teamID}/metrics/max', {
    params,
  });
  expect(data).toMatchObject({ value: 0 });

  expect([await sandbox.isRunning(), await sandbox.kill(), await sandbox.isRunning()]).toEqual([true, true, false]);
  expect(await Sandbox.kill(sandboxId, options)).toBe(false);
  await expect(sandbox.getInfo()).rejects.toThrow(SandboxNotFoundError);
  api.isRevoked = true;
  await expect(second.getInfo()).rejects.toThrow(AuthenticationError);
  expect(takeRoutes()).toEqual(ofAdapter);
});

test("the adapter's create has the body that the SDK sends for the same sandbox", async (t) => {
  const { api, options, host } = await open(t);
  const { id } = await host.create(intent(), context({ template: 'mine', network: 'none' }));
  const { metadata } = await Sandbox.getInfo(id, options);
  const lifecycle = { onTimeout: 'kill', autoResume: false } as const;
  await Sandbox.create('mine', { ...options, metadata, lifecycle, timeoutMs: 600_000, allowInternetAccess: false });
  const [ours, theirs] = api.gateway.seen
    .filter(({ method }) => method === 'POST')
    .map(({ body }) => JSON.parse(`${body}`));
  expect(ours).toEqual(theirs);
});
