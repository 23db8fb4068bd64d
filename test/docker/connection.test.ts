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
import { writeContext } from './client-config.js';

const dir = mkdtempSync(join(tmpdir(), 'closeout-docker-'));
const nowhere = `unix://${dir}/no.sock`;
afterAll(() => rmSync(dir, { recursive: true }));
let config = '';
const writeConfig = (value: unknown) => writeFileSync(join(config, 'config.json'), JSON.stringify(value));
beforeEach(() => {
  config = mkdtempSync(join(dir, 'config é-'));
  vi.stubEnv('DOCKER_CONFIG', config).stubEnv('DOCKER_CONTEXT', '');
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

  vi.stubEnv('DOCKER_HOST', '').stubEnv('DOCKER_TLS_VERIFY', '').stubEnv('DOCKER_CERT_PATH', '');
  writeContext(config, 'remote', `tcp://localhost:${port}`, { ca: server.cert, ...client });
  vi.stubEnv('DOCKER_CONTEXT', 'remote');
  await expect(check()).resolves.toBeUndefined();
  const { scope } = dockerHost();
  vi.stubEnv('DOCKER_HOST', nowhere).stubEnv('DOCKER_CONTEXT', '');
  await expect(dockerHost({ dockerHost: scope }).check?.({ image: 'a' })).resolves.toBeUndefined();
});

test('the engine is chosen by DOCKER_HOST, then DOCKER_CONTEXT, then the current context', () => {
  for (const name of ['current', 'named']) writeContext(config, name, `unix://${dir}/${name}.sock`);
  writeFileSync(join(config, 'config.json'), '\uFEFF{\r\n"currentContext": "current"\r\n}');
  const scopeWith = (host: string, context: string) => {
    vi.stubEnv('DOCKER_HOST', host).stubEnv('DOCKER_CONTEXT', context);
    return dockerHost().scope;
  };
  expect([scopeWith(nowhere, 'named'), scopeWith('', 'named'), scopeWith('', ''), scopeWith('', 'default')]).toEqual([
    nowhere,
    `unix://${dir}/named.sock`,
    `unix://${dir}/current.sock`,
    'unix:///var/run/docker.sock',
  ]);
});

test.for([
  ['{ "currentContext": "gone" }', 'has no Docker context "gone". Choose another'],
  ['{ "auths": hunter }', 'config.json is not as the docker command writes it'],
])('with the configuration %s no other engine is used, and the file is not quoted', async ([content, message]) => {
  writeFileSync(join(config, 'config.json'), content);
  vi.stubEnv('DOCKER_HOST', '');
  const host = dockerHost({ image: 'a' });
  expect(host.scope).toBe('unusable');
  const failure = await host.check?.({}).catch((error) => error.message);
  expect(failure).toContain(message);
  expect(failure).not.toContain('hunter');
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

/** Pulls from an engine that fails with this line. It gives the failure, and the credentials that the engine got. */
async function failedPull(image: string, line: unknown, registryAuth = {}) {
  let sent: unknown;
  const host = await hostOf(({ method, headers }, response) => {
    const header = headers['x-registry-auth'];
    sent = header && JSON.parse(Buffer.from(`${header}`, 'base64').toString());
    response.writeHead(method === 'GET' ? 404 : 200).end(JSON.stringify(line));
  }, registryAuth);
  const { kind, message } = await host.create(intentOf(), contextOf({ params: { image } })).catch((error) => error);
  return { kind, message, sent };
}

test.for([
  [{ message: 'manifest for app:latest: manifest unknown' }, 'refused'],
  [{ message: 'no match for platform in manifest' }, 'refused'],
  [{ message: 'go away', code: 401 }, 'refused'],
  [{ message: 'unknown: failed to copy: unexpected status code 503 Service Unavailable' }, 'try-later'],
  [{ message: 'Get "https://r.test/v2/invalid-password/manifests/1": EOF' }, 'try-later'],
] as const)('a pull that ends with only the errorDetail %j is %s', async ([errorDetail, kind]) => {
  const failure = await failedPull('r.test/invalid-password:1', { errorDetail });
  expect(failure).toMatchObject({ kind, message: expect.stringContaining(errorDetail.message) });
});

const HUB = 'https://index.docker.io/v1/';
const auth = btoa('me:hunter:x');
const HELPER = `#!/bin/sh
[ "$1" = get ] || exit 2
case $(cat) in
  ${HUB} | r.test) echo '{"Username": "helped", "Secret": "hunter:x"}' ;;
  token.test) echo '{"Username": "<token>", "Secret": "hunter:x"}' ;;
  broken.test) echo hunter:x; echo hunter:x >&2; exit 1 ;;
  garbled.test) echo hunter:x ;;
  *) echo 'credentials not found in native keychain'; exit 1 ;;
esac
`;

function pullAfterLogin(image: string, saved: unknown, registryAuth = {}) {
  writeConfig(saved);
  writeFileSync(join(config, 'docker-credential-test'), HELPER, { mode: 0o755 });
  vi.stubEnv('PATH', `${config}:/usr/bin:/bin`);
  return failedPull(image, { error: 'denied' }, registryAuth);
}

test.for([
  ['app', { auths: { [HUB]: { auth } } }, { username: 'me', password: 'hunter:x' }],
  ['index.docker.io/me/app', { auths: { [HUB]: { auth } } }, { username: 'me' }],
  ['r.test:5000/app', { auths: { 'https://r.test:5000/v2/': { auth } } }, { username: 'me' }],
  ['r.test/app', { auths: { 'r.test': { auth, identitytoken: 'hunter:x' } } }, { identitytoken: 'hunter:x' }],
  ['me/app', { auths: { [HUB]: {} }, credsStore: 'test' }, { username: 'helped', password: 'hunter:x' }],
  ['r.test/app', { credsStore: 'absent', credHelpers: { 'r.test': 'test' } }, { username: 'helped' }],
  ['token.test/app', { credsStore: 'test' }, { identitytoken: 'hunter:x' }],
] as const)('%s is pulled with the login in %j', async ([image, saved, sent]) => {
  expect((await pullAfterLogin(image, saved)).sent).toMatchObject(sent);
});

test.for([
  ['other.test/app', { auths: { [HUB]: { auth }, 'r.test': { auth } } }, 'run "docker login other.test"'],
  ['other.test/app', { credsStore: 'test' }, 'run "docker login other.test"'],
  ['app', { credsStore: 'absent' }, 'docker-credential-absent is not on the PATH'],
  ['broken.test/app', { credsStore: 'test' }, 'docker-credential-test failed'],
  ['garbled.test/app', { credsStore: 'test' }, 'docker-credential-test failed'],
  ['app', { auths: 'hunter:x' }, 'config.json is not as'],
] as const)('%s is pulled with no login from %j, and a denial says why', async ([image, saved, advice]) => {
  const { sent, message } = await pullAfterLogin(image, saved);
  expect([sent, message]).toEqual([undefined, expect.stringMatching(/^Cannot get \S+ denied/)]);
  expect(message).toContain(advice);
  expect(message).not.toContain('hunter');
});

test('registryAuth comes before a saved login, whose password an error does not repeat', async () => {
  const registryAuth = { 'docker.io': { username: 'given', password: 'other' } };
  expect((await pullAfterLogin('app', { credsStore: 'test' }, registryAuth)).sent).toMatchObject({ username: 'given' });
  expect((await failedPull('app', { error: 'denied: hunter:x' })).message).toContain('denied: ***');
});

test("with the containerd image store, a pin of another store's id is told of the digest", async () => {
  const [digest, configHash] = ['a', 'b'].map((digit) => `sha256:${digit.repeat(64)}`);
  const State = { Status: 'running', ExitCode: 0, OOMKilled: false, StartedAt: '', FinishedAt: '' };
  const ready = Buffer.from('\x1ecloseout ready 0 0\n');
  const host = await hostOf(({ url = '' }, response) => {
    if (url.includes('/logs')) return response.end(Buffer.from([1, 0, 0, 0, 0, 0, 0, ready.length, ...ready]));
    if (url.includes('/images/')) return response.end(JSON.stringify({ Id: digest, RepoDigests: [`app@${digest}`] }));
    return response.end(JSON.stringify({ Id: 'id', Name: '/a', Image: digest, Config: {}, State }));
  });
  const told: string[] = [];
  const context = contextOf({ progress: (text) => told.push(text) });
  for (const runtimeId of [digest, configHash]) {
    expect((await host.handshake('id', { runtimeId }, context)).runtimeId).toBe(digest);
  }
  expect(told).toEqual([expect.stringContaining(`a pin of its digest fits all: ${digest}`)]);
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
