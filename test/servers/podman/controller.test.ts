import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, type TestContext, test, vi } from 'vitest';
import { dockerBackend } from '../../../backends/docker/index.js';
import { createController } from '../../../index.js';
import { sqliteStore } from '../../../stores/sqlite/index.js';
import { startEngine } from './engine.js';
import { cutBody, dropAnswer, dropRequest, landLate, startProxy } from './proxy.js';

const engine = await startEngine();
afterAll(engine.stop);
const image = await engine.importImage('with-volume', { changes: ['VOLUME /data'] });
const patiently = { timeout: 60_000, interval: 100 };
const CREATE = /^POST \/containers\/create/;

/** One run with its own store and proxy. Before its create, a foreign container takes a name that extends the run's. */
async function setUp({ onTestFinished }: TestContext, createWindowMs?: number) {
  const id = randomUUID();
  const file = join(engine.dir, `${id}.db`);
  const proxy = await startProxy(engine);
  const store = sqliteStore(file);
  const backend = dockerBackend({ dockerHost: proxy.dockerHost, root: `${file}.keys`, createWindowMs });
  const controller = createController({ backend, store, secrets: () => 'hunter-secret' });
  onTestFinished(async () => {
    await controller.close();
    await store.close();
    proxy.stop();
  });

  let foreign = '';
  proxy.on(/^GET \/images/, async ({ forward, outgoing }) => {
    const [planned] = await controller.events(id);
    const name = /"name":"([^"]*host[^"]*)"/.exec(JSON.stringify(planned))?.[1];
    if (!name) throw new Error('The plan names no host.');
    const body = { Image: engine.image, Cmd: ['true'], Labels: { 'closeout.run': id } };
    foreign = (await engine.api('POST', `/containers/create?name=${name}-2`, body)).Id;
    outgoing.end((await forward()).body);
  });
  const labelled = async (): Promise<{ Id: string; State: string }[]> =>
    engine.api('GET', `/containers/json?all=true&filters=${encodeURIComponent(`{"label":["closeout.run=${id}"]}`)}`);

  return {
    proxy,
    controller,
    file,
    ours: async () => (await labelled()).filter(({ Id }) => Id !== foreign),
    request: (script: string) => ({ id, argv: ['sh', '-c', script], input: null, params: { host: { image } } }),
    /** One cleanup closes the run, with one create at most, and leaves only the foreign container. */
    async settle() {
      expect(await controller.cleanup()).toMatchObject({ ok: true });
      expect(proxy.isSpent()).toBe(true);
      expect(proxy.calls.filter((call) => CREATE.test(call))).toHaveLength(1);
      expect((await labelled()).map(({ Id }) => Id)).toEqual([foreign]);
      const record = await controller.record(id);
      expect(record.cleanup.status).toBe('verified');
      return record;
    },
  };
}

function startController(dockerHost: string, file: string, request: unknown) {
  const script = join(import.meta.dirname, 'crashing-controller.ts');
  const args = ['--import', 'tsx', script, dockerHost, file, JSON.stringify(request)];
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  return { printed: once(child.stdout, 'data'), kill: () => child.kill('SIGKILL') && exited };
}

describe.concurrent('under the controller', () => {
  test('a task gets its key and secret, and its artifacts and masked output are saved', async (context) => {
    const { controller, request, settle, file } = await setUp(context);
    const asked = request('mkdir out; head -n 1 "$CLOSEOUT_KEY_FILE" >out/key.txt; echo "$TOKEN"');
    await controller.run(
      { ...asked, artifacts: ['out/**'], secrets: ['TOKEN'], with: ['key'] },
      { out: `${file}.out` },
    );
    expect((await settle()).phase).toBe('complete');
    expect(await readFile(`${file}.out/out/key.txt`, 'utf8')).toBe('-----BEGIN OPENSSH PRIVATE KEY-----\n');
    expect(Buffer.from((await controller.output(asked.id)) ?? []).toString()).toBe('***\n');
  });

  test("an interactive task's function decides the outcome", async (context) => {
    const { controller, request, settle } = await setUp(context);
    await controller.run({
      ...request(''),
      argv: undefined,
      async task(sandbox) {
        await sandbox.writeFile('a', '6');
        await sandbox.exec(['cp', 'a', 'b']);
        return Number(await sandbox.readFile('b'));
      },
    });
    expect((await settle()).task).toMatchObject({ outcome: 'failure', reason: 'exit-code', exitCode: 6 });
  });

  test('with answers dropped and bodies cut at every step, the task runs once and is saved', async (context) => {
    const { controller, proxy, request, settle, file } = await setUp(context);
    for (const call of [CREATE, /^POST .*\/start/, /^POST .*\/wait/, /^DELETE \/containers/])
      proxy.on(call, dropAnswer);
    proxy.on(
      /^GET .*archive/,
      cutBody(() => 514),
    );
    const asked = request('echo once >>result; sleep 2');
    await controller.run({ ...asked, artifacts: ['result'] }, { out: `${file}.out` });
    expect((await settle()).phase).toBe('complete');
    expect(await readFile(`${file}.out/result`, 'utf8')).toBe('once\n');
  });

  test('a start that never arrives is shut out, and is not the failure of the task', async (context) => {
    const { controller, proxy, request, settle } = await setUp(context);
    proxy.on(/^POST .*\/stop/, dropRequest);
    await controller.run(request('true'));
    expect((await settle()).task).toMatchObject({ outcome: 'failure', reason: 'sandbox-unavailable' });
  });

  test('a create that lands after the first search is found, and not sent again', async (context) => {
    const { controller, proxy, request, settle } = await setUp(context);
    const searches = () => proxy.calls.filter((call) => call.startsWith('GET /volumes')).length;
    proxy.on(CREATE, landLate(vi.waitUntil(() => searches() > 0, patiently)));
    await controller.run(request('true'));
    expect((await settle()).cleanup.resources.host?.status).toBe('removed');
  });

  test('a create that never lands is settled by one cleanup', async (context) => {
    const { controller, proxy, request, settle } = await setUp(context, 9000);
    proxy.on(CREATE, dropRequest);
    await controller.run(request('true'));
    expect((await settle()).cleanup.resources.host?.status).toBe('absent-after-expiry');
  });

  test('with the controller killed, the deadline holds for a task that has killed its timer', async (context) => {
    const { proxy, file, request, settle, ours } = await setUp(context);
    const script = 'kill -KILL -1; echo partial >result; echo started; sleep 1000';
    const child = startController(proxy.dockerHost, file, {
      ...request(script),
      deadlineMs: 3000,
      artifacts: ['result'],
    });
    await child.printed;
    await child.kill();
    await vi.waitUntil(async () => (await ours())[0]?.State === 'exited', patiently);
    expect(await settle()).toMatchObject({ task: { reason: 'timeout' }, artifacts: { status: 'complete' } });
  });

  test.for([
    { step: 'create', call: CREATE },
    { step: 'delete', call: /^DELETE \/containers/ },
  ])('a controller killed before the answer to its $step leaves nothing after cleanup', async ({ call }, context) => {
    const { proxy, file, request, settle } = await setUp(context);
    const reached = new Promise((resolve) => proxy.on(call, ({ forward }) => forward().then(resolve)));
    const child = startController(proxy.dockerHost, file, request('true'));
    await reached;
    await child.kill();
    expect((await settle()).cleanup.resources.host?.status).toBe('removed');
  });
});

test('no run above has left a volume', async () => {
  expect(await engine.volumes()).toEqual([]);
});
