import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import sshpk from 'sshpk';
import { afterAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { dockerHost } from '../../backends/docker/index.js';
import { contextOf, intentOf } from '../servers/podman/sandbox.js';

const dir = mkdtempSync(join(tmpdir(), 'closeout-docker-'));
const nowhere = `unix://${dir}/no.sock`;
afterAll(() => rmSync(dir, { recursive: true }));
beforeEach(() => {
  vi.stubEnv('DOCKER_HOST', nowhere).stubEnv('DOCKER_TLS_VERIFY', '').stubEnv('DOCKER_CERT_PATH', '');
});

/** Answers a ping as a recent Docker does, and leaves the rest to the listener. */
const docker =
  (listener: RequestListener = () => {}): RequestListener =>
  (request, response) =>
    request.url === '/_ping' ? response.writeHead(200, { 'api-version': '1.52' }).end() : listener(request, response);

async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return (server.address() as AddressInfo).port;
}

async function hostOf(listener: RequestListener, registryAuth = {}) {
  const port = await listen(createServer(docker(listener)));
  return dockerHost({ dockerHost: `tcp://127.0.0.1:${port}`, image: 'app', registryAuth });
}

test.for([
  [{}, 'name an image, with --image'],
  [{ image: 'a', memory: 1 }, 'memory: unknown; the params are image, memoryBytes'],
  [{ image: '../containers/x' }, 'must be an image name'],
  [{ image: 'a', memoryBytes: 512 }, 'at least 6 MiB'],
  [{ image: 'a' }, /Cannot reach the engine at unix:.*no\.sock.*Start Docker/],
] as const)('check refuses %j and says what to do', async ([params, message]) => {
  await expect(dockerHost().check?.(params)).rejects.toThrow(message);
});

test.for([
  ['ssh://me:hunter@127.0.0.1', 'Forward its socket'],
  ['tcp://me:hunter@127.0.0.1:1', 'must look like'],
  ['npipe:////./pipe/engine', 'must look like'],
])('the address %s is refused, and is not repeated', async ([address, message]) => {
  const host = dockerHost({ dockerHost: address, image: 'a' });
  await expect(host.check?.({})).rejects.toThrow(message);
  expect(host.scope).not.toContain('hunter');
});

test('a create for an engine that is down promises that nothing happened', async () => {
  await expect(dockerHost({ image: 'a' }).create(intentOf(), contextOf())).rejects.toMatchObject({ kind: 'try-later' });
});

test('TLS presents the client certificate, and trusts only the given authority', async () => {
  const identity = () => {
    const key = sshpk.generatePrivateKey('ecdsa');
    const purposes = ['signature', 'ca', 'serverAuth', 'clientAuth'];
    const cert = sshpk.createSelfSignedCertificate(sshpk.identityForHost('localhost'), key, { purposes });
    return { key: key.toString('pkcs8'), cert: cert.toString('pem') };
  };
  const [server, client] = [identity(), identity()];
  const port = await listen(createSecureServer({ ...server, ca: client.cert, requestCert: true }, docker()));
  vi.stubEnv('DOCKER_HOST', `tcp://localhost:${port}`)
    .stubEnv('DOCKER_TLS_VERIFY', '1')
    .stubEnv('DOCKER_CERT_PATH', dir);
  const check = () => dockerHost().check?.({ image: 'a' });
  await expect(check()).rejects.toThrow('Set DOCKER_CERT_PATH');
  writeFileSync(join(dir, 'key.pem'), client.key);
  writeFileSync(join(dir, 'cert.pem'), client.cert);
  writeFileSync(join(dir, 'ca.pem'), identity().cert);
  await expect(check()).rejects.toThrow('certificate');
  writeFileSync(join(dir, 'ca.pem'), server.cert);
  await expect(check()).resolves.toBeUndefined();
});

test("Docker's 409 for a name that is reserved but not yet visible leaves the create unknown", async () => {
  const host = await hostOf(({ url = '' }, response) => response.writeHead(url.includes('/images/') ? 200 : 409).end());
  await expect(host.create(intentOf(), contextOf())).rejects.toMatchObject({ kind: 'unknown' });
});

test.for([
  ['pull access denied for hunter-password', 'refused'],
  ['toomanyrequests: slow down, hunter-password', 'try-later'],
])('a pull shows progress, and the error "%s" inside its stream is %s', async ([error, kind]) => {
  const urls: string[] = [];
  const host = await hostOf(
    ({ method, url = '' }, response) => {
      urls.push(url);
      if (method === 'GET') return response.writeHead(404).end();
      const lines = [{ id: 'a', status: 'Downloading', progressDetail: { current: 2 ** 21 } }, { error }];
      return response.end(lines.map((line) => `${JSON.stringify(line)}\r\n`).join(''));
    },
    { 'docker.io': { username: 'me', password: 'hunter-password' } },
  );
  const told: string[] = [];
  const failure = await host.create(intentOf(), contextOf({ progress: (text) => told.push(text) })).catch((e) => e);
  expect(failure.kind).toBe(kind);
  expect(failure.message).toContain(error?.replace('hunter-password', '***'));
  expect(told).toEqual(['pulling app', 'pulling app: 2MB']);
  expect(urls).toEqual(['/v1.44/images/app/json', '/v1.44/images/create?fromImage=app%3Alatest']);
});

test('a pull whose stream is cut is tried later', async () => {
  const host = await hostOf(({ method }, response) =>
    method === 'GET' ? response.writeHead(404).end() : response.write('{}\n', () => response.destroy()),
  );
  await expect(host.create(intentOf(), contextOf())).rejects.toMatchObject({ kind: 'try-later' });
});

const info = { ID: 'one', Name: 'builder', Driver: 'overlay2', DockerRootDir: '/var/lib/docker' };

test("an engine is named by its ID, machine and store, and Podman's ID is left out", async () => {
  const podman = { BuildahVersion: '1.28.2' };
  const deep = `/${'deep/'.repeat(60)}`;
  const changes = [
    {},
    { ID: 'two' },
    { Name: 'clone' },
    { Driver: 'vfs' },
    { DockerRootDir: `${deep}a` },
    { DockerRootDir: `${deep}b` },
    podman,
    { ...podman, ID: 'two' },
  ];
  const answers = [...changes];
  const host = await hostOf((_, response) => response.end(JSON.stringify({ ...info, ...answers.shift() })));
  const names = [];
  for (const _ of changes) names.push(await host.instance(contextOf()));
  expect(names[0]).toBe('Docker one on builder (overlay2 in /var/lib/docker)');
  expect(names.slice(-2)).toEqual(Array(2).fill('Podman on builder (overlay2 in /var/lib/docker)'));
  expect(new Set(names).size).toBe(changes.length - 1);
  expect(names.filter((name) => name.length > 256)).toEqual([]);
});

test('an engine that forbids /info has one fixed name, and one that fails has none', async () => {
  const statuses = [403, 500];
  const host = await hostOf((_, response) => response.writeHead(statuses.shift()).end());
  expect(await host.instance(contextOf())).toBe('an engine that forbids /info');
  await expect(host.instance(contextOf())).rejects.toThrow('500');
});

test('callers who come during a request for the name share the next, and one who gives up harms no other', async () => {
  const held = [];
  const host = await hostOf((_, response) => held.push(response));
  const [hung, impatient] = [new AbortController(), new AbortController()];
  const first = host.instance(contextOf({ signal: hung.signal }));
  await vi.waitUntil(() => held.length === 1, { timeout: 60_000 });
  const later = [host.instance(contextOf()), host.instance(contextOf())];
  const gaveUp = host.instance(contextOf({ signal: impatient.signal }));
  impatient.abort();
  await expect(gaveUp).rejects.toThrow('aborted');
  hung.abort();
  await expect(first).rejects.toThrow('aborted');
  await vi.waitUntil(() => held.length === 2, { timeout: 60_000 });
  held[1].end(JSON.stringify(info));
  expect(await Promise.all(later)).toEqual(Array(2).fill(expect.stringContaining('Docker one')));
  expect(held).toHaveLength(2);
});
