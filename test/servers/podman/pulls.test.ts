import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { afterAll, afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { type DockerHostOptions, dockerHost, selfTest } from '../../../backends/docker/index.js';
import { user } from '../../cli/home.js';
import { writeContext } from '../../docker/client-config.js';
import { rootArchive, startEngine } from './engine.js';
import { startProxy } from './proxy.js';
import { LOGIN, startRegistry } from './registry.js';
import { contextOf, intentOf, openSandbox, taskOf } from './sandbox.js';

const engine = await startEngine();
const registry = await startRegistry(engine);
const proxy = await startProxy(engine);
const newHost = (more: DockerHostOptions) => dockerHost({ dockerHost: proxy.dockerHost, ...more });

afterEach(engine.clear);
afterAll(async () => {
  proxy.stop();
  registry.stop();
  await engine.stop();
});

const root = await readFile(await rootArchive(engine.dir));
const registryAuth = { [registry.address]: LOGIN };

test('a missing image is pulled with its credentials, and a slow pull leaves the create to the next try', async () => {
  const image = registry.publish('slow', root);
  const told: string[] = [];
  const clock = vi.spyOn(Date, 'now');
  const progress = (text: string) => {
    told.push(text);
    clock.mockReturnValue(Date.now() + 60_000);
  };
  const puller = newHost({ image, registryAuth });
  await expect(puller.create(intentOf(), contextOf({ progress }))).rejects.toMatchObject({ kind: 'try-later' });
  clock.mockRestore();
  expect(told[0]).toBe(`pulling ${image}`);
  expect(await engine.containers()).toEqual([]);
  expect((await (await openSandbox(puller)).run(taskOf(['exit 7']))).exitCode).toBe(7);
});

test('an unknown image, or credentials for another registry, are refused for good', async () => {
  const unknown = newHost({ image: `${registry.address}/nothing`, registryAuth });
  const denied = newHost({ image: registry.publish('private', root), registryAuth: { 'other.test': LOGIN } });
  for (const puller of [unknown, denied]) {
    const failure = { kind: 'refused', message: expect.stringContaining('Check the name') };
    await expect(puller.create(intentOf(), contextOf())).rejects.toMatchObject(failure);
  }
});

test('a pull is given up when the run no longer wants it', async () => {
  const unwanted = new AbortController();
  registry.gate = new Promise((resolve) => onTestFinished(() => resolve(null)));
  const puller = newHost({ image: registry.publish('stuck', root), registryAuth });
  const creating = puller.create(intentOf(), contextOf({ unwanted: unwanted.signal }));
  await vi.waitUntil(() => proxy.calls.some((call) => /^POST \/images\/create.*stuck/.test(call)), 60_000);
  unwanted.abort();
  await expect(creating).rejects.toMatchObject({ kind: 'refused' });
  expect(await engine.containers()).toEqual([]);
});

test('a run uses the current Docker context and the saved login, and logs no password', async (t) => {
  const me = user(t, { DOCKER_HOST: undefined });
  const auth = btoa(`${LOGIN.username}:${LOGIN.password}`);
  const file = me.write(
    '../.docker/config.json',
    JSON.stringify({ currentContext: 'colima', auths: { [registry.address]: { auth } } }),
  );
  writeContext(dirname(file), 'colima', engine.dockerHost);
  const flags = ['--id', 'a', '--backend', 'docker', '--image', registry.publish('after-login', root)];
  const result = await me.closeout('run', ...flags, 'echo', 'ran');
  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/^ran\n/) });
  const shown = `${result.stdout}${result.stderr}${(await me.json('events', 'a')).stdout}`;
  expect([auth, LOGIN.password, engine.dockerHost].map((text) => shown.includes(text))).toEqual([false, false, true]);
});

test("an image's digest is a pin that fits, and a pin that does not fit is told of it", async () => {
  const image = registry.publish('pinned', root);
  const told: string[] = [];
  const options = { dockerHost: engine.dockerHost, image, registryAuth, onProgress: (text) => told.push(text) };
  const fits = async (runtimeId: string) => (await selfTest({ ...options, pin: { runtimeId } })).ok;
  expect(await fits(registry.digests.pinned)).toBe(true);
  expect(await fits((await engine.api('GET', `/images/${image}/json`)).Id)).toBe(true);
  expect(await fits(`sha256:${'0'.repeat(64)}`)).toBe(false);
  expect(told.at(-1)).toContain(`a pin of its digest fits all: ${registry.digests.pinned}`);
});
