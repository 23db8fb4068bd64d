import { once } from 'node:events';
import { afterAll, afterEach, describe, expect, onTestFinished, test } from 'vitest';
import { type DockerHostOptions, dockerHost, selfTest } from '../../../backends/docker/index.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { startEngine } from './engine.js';
import { answer, cutBody, dropAnswer, type Fault, startProxy } from './proxy.js';
import { contextOf, intentOf, openSandbox, resultOf, taskOf } from './sandbox.js';

const engine = await startEngine();
const proxy = await startProxy(engine);
const newHost = (more: DockerHostOptions = {}) =>
  dockerHost({ dockerHost: proxy.dockerHost, image: engine.image, ...more });
const host = newHost();

afterEach(async () => {
  proxy.heal();
  await engine.clear();
});
afterAll(async () => {
  proxy.stop();
  await engine.stop();
});

describe('sessions', () => {
  test.for([
    ['the read of its state', /^GET \/containers\/\w+\/json/, answer(500)],
    ['the write of its exit code', /^PUT/, answer(500)],
    ['the answer to that write', /^PUT/, dropAnswer],
    ['the kill', /\/kill/, answer(500)],
    ['the answer to the kill', /\/kill/, dropAnswer],
    ['the read of its report', /\/logs/, answer(500)],
  ] as const)('a finish that fails at %s can be repeated, and keeps its exit code', async ([, on, fault]) => {
    const session = await (await openSandbox(host)).interact();
    proxy.on(on, fault);
    await expect(session.finish(7)).rejects.toThrow();
    expect(resultOf(await session.finish(7))).toMatchObject({ exitCode: 7, signal: null });
  });

  test('the exit code of a finish that failed halfway stands', async () => {
    const session = await (await openSandbox(host)).interact();
    proxy.on(/\/kill/, answer(500));
    await expect(session.finish(7)).rejects.toThrow();
    expect(resultOf(await session.finish(0))).toMatchObject({ exitCode: 7 });
  });

  test("what the engine refuses is not the caller's mistake", async () => {
    const sandbox = await openSandbox(host);
    const session = await sandbox.interact();
    // A shell that is open already would go round the fault.
    await session.exec({ argv: ['sh', '-c', 'kill -KILL -1'] });
    proxy.on(/./, answer(403), Infinity);
    for (const call of [
      () => session.exec({ argv: ['true'] }),
      () => session.writeFile('a', Buffer.from('a')),
      () => sandbox.read('a'),
    ]) {
      await expect(call()).rejects.toMatchObject({ kind: 'unknown' });
    }
  });

  test("a path that the task's user may not write is refused", async () => {
    const session = await (await openSandbox(host, { user: 'app' })).interact();
    await session.exec({ argv: ['sh', '-c', 'mkdir shut; touch kept; chmod 500 shut kept'] });
    for (const path of ['shut/a', 'shut/b/c', 'kept']) {
      await expect(session.writeFile(path, Buffer.from('a'))).rejects.toMatchObject({ kind: 'refused' });
    }
  });
});

describe('volumes', async () => {
  const image = await engine.importImage('with-volume', { changes: ['VOLUME /data'] });

  test('a container is present until its volumes are gone, also for a process that never saw it', async () => {
    const intent = intentOf();
    proxy.on(/^POST \/containers\/create/, dropAnswer);
    await expect(host.create(intent, contextOf({ params: { image } }))).rejects.toMatchObject({ kind: 'unknown' });
    const id = (await engine.containers())[0]?.Id ?? '';
    proxy.on(/^DELETE \/containers/, async ({ outgoing }) => {
      await engine.api('DELETE', `/containers/${id}?v=false`);
      outgoing.destroy();
    });
    await expect(host.delete(id, null, contextOf())).rejects.toMatchObject({ kind: 'unknown' });

    const later = newHost();
    const present = { id, name: intent.name, labels: intent.labels };
    proxy.on(/^DELETE \/volumes/, answer(204));
    await expect(later.delete(id, null, contextOf())).rejects.toThrow('still there');
    expect(await later.inspect(id, contextOf())).toMatchObject(present);
    expect((await later.list(intent, null, contextOf())).resources).toMatchObject([present]);
    expect(await later.delete(id, null, contextOf())).toBe('accepted');
    expect(await later.inspect(id, contextOf())).toBeNull();
    expect(await engine.volumes()).toEqual([]);
  });

  test("a delete takes the container's volumes, and no others", async () => {
    await engine.api('POST', '/volumes/create', { Name: 'foreign' });
    const { id } = await openSandbox(host, { image });
    expect(await engine.volumes()).toHaveLength(3);
    await host.delete(id, null, contextOf());
    expect(await engine.volumes()).toMatchObject([{ Name: 'foreign' }]);
  });
});

test('a body that is cut is an error, never a short file, a short list or a missing file', async () => {
  const sandbox = await openSandbox(host);
  await sandbox.run(taskOf(['mkdir o; echo a >o/a; head -c 4000000 /dev/zero >o/b; echo output']));
  for (const cleanly of [false, true]) {
    const cut = (on: RegExp, keep: (length: number) => number) => proxy.on(on, cutBody(keep, { cleanly }));
    cut(/^GET .*archive/, (length) => length / 2);
    await expect(sandbox.read('o/b')).rejects.toThrow();
    cut(/^GET .*archive/, () => 3 * 512);
    await expect(sandbox.list('o')).rejects.toThrow();
    cut(/^GET .*logs/, (length) => length - 2);
    await expect(sandbox.output()).rejects.toThrow();
    cut(/^GET .*\/json/, () => 20);
    await expect(host.inspect(sandbox.id, contextOf())).rejects.toMatchObject({ kind: 'unknown' });
  }
  proxy.on(/^HEAD/, answer(404), 2);
  await expect(sandbox.read('o/a')).rejects.toThrow('cannot describe');
  proxy.on(/^GET \/containers\/\w+\/json/, answer(404));
  await expect(host.inspect(sandbox.id, contextOf())).rejects.toMatchObject({ kind: 'unknown' });

  const abandoned = await host.readFile(sandbox.id, 'o/b', 1e9, contextOf());
  for await (const _ of 'bytes' in abandoned ? abandoned.bytes : []) break;
  expect(await sandbox.read('o/b')).toHaveLength(4_000_000);
});

test("an engine that fails to give the phases' journal delays the report, and does not change it", async () => {
  const sandbox = await openSandbox(host);
  const result = await sandbox.run(taskOf(['true', 'exit 2']));
  expect(result.phases).toHaveLength(2);
  for (const on of [/^HEAD .*control\/phases/, /^GET .*control\/phases/]) {
    for (const status of [429, 500, 503]) {
      proxy.on(on, answer(status));
      await expect(sandbox.report()).rejects.toThrow();
    }
  }
  expect(resultOf(await sandbox.report())).toEqual(result);
});

test('a container that is half removed has lost its task before the deadline, and is removed', async () => {
  const controller = createController({ backend: { name: 'test', providers: { host } }, store: memoryStore() });
  onTestFinished(() => controller.close());
  // This is how Docker answers after a removal that failed.
  const dead: Fault = async ({ forward, outgoing }) => {
    const { status, body } = await forward();
    outgoing.writeHead(status).end(`${body}`.replace(/"Status":"\w+"/, '"Status":"dead"'));
  };
  async function task({ signal }) {
    proxy.on(/^GET \/containers\/\w+\/json/, dead, Infinity);
    proxy.on(/\/logs/, answer(409), Infinity);
    await engine.api('POST', `/containers/${(await engine.containers())[0]?.Id}/kill`);
    if (!signal.aborted) await once(signal, 'abort');
  }
  const record = await controller.run({ task, input: null, deadlineMs: 3_600_000 });
  expect(record).toMatchObject({ task: { reason: 'platform-loss' }, cleanup: { status: 'verified' } });
  expect(await engine.containers()).toEqual([]);
});

test('limits reach the engine', async () => {
  let sent: unknown;
  proxy.on(/^POST \/containers\/create/, async ({ incoming, outgoing }) => {
    sent = JSON.parse(Buffer.concat(await incoming.toArray()).toString());
    outgoing.writeHead(400).end();
  });
  const params = { memoryBytes: 2 ** 26, cpus: 1.5, network: 'none' };
  await expect(openSandbox(newHost({ cpus: 4 }), params)).rejects.toMatchObject({ kind: 'refused' });
  expect(sent).toMatchObject({
    HostConfig: { Memory: 2 ** 26, MemorySwap: 2 ** 26, NanoCpus: 1.5e9, NetworkMode: 'none' },
  });
});

test('a self-test has no network, and says what an image without a working shell needs', async () => {
  const image = await engine.importImage('no-shell', { shell: '/bin/false' });
  let sent = '';
  proxy.on(/^POST \/containers\/create/, async ({ incoming, outgoing, forward }) => {
    sent = Buffer.concat(await incoming.toArray()).toString();
    outgoing.end((await forward(Buffer.from(sent))).body);
  });
  await expect(selfTest({ dockerHost: proxy.dockerHost, image })).rejects.toThrow('The image needs /bin/sh');
  expect(JSON.parse(sent).HostConfig.NetworkMode).toBe('none');
  expect(await engine.containers()).toEqual([]);
});

test('a name that is taken is not a refusal, and a container named like an id is not that container', async () => {
  const { id, intent } = await openSandbox(host);
  await expect(host.create(intent, contextOf())).rejects.toMatchObject({ kind: 'unknown' });
  await host.delete(id, null, contextOf());
  await engine.api('POST', `/containers/create?name=${id}`, { Image: engine.image, Cmd: ['true'] });
  expect(await host.inspect(id, contextOf())).toBeNull();
  expect(await host.delete(id, null, contextOf())).toBe('not-found');
  expect(await engine.containers()).toHaveLength(1);
});
