import { spawn } from 'node:child_process';
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { vi } from 'vitest';

export function eventually(check) {
  return vi.waitFor(check, { timeout: 90_000, interval: 50 });
}

export function find(program) {
  const cache = fileURLToPath(new URL('../../../.cache/kubernetes/bin', import.meta.url));
  const path = [...process.env.PATH.split(delimiter), cache].map((dir) => join(dir, program)).find(existsSync);
  if (path) return path;
  const install = 'micromamba create -y -p .cache/kubernetes -c conda-forge etcd kubernetes-server';
  throw new Error(`${program} is not on PATH or in .cache/kubernetes/bin. Install it with: ${install}`);
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/**
 * Starts etcd, kube-apiserver and a controller manager on loopback. No Pod runs unless a node is added.
 * `admin` may do anything; `closeout` may do only what a test grants.
 */
export async function startCluster() {
  const [etcdPath, apiPath, managerPath] = ['etcd', 'kube-apiserver', 'kube-controller-manager'].map(find);
  const dir = mkdtempSync(join(tmpdir(), 'closeout-kubernetes-'));
  const [etcdPort, peerPort, port] = await freePorts(3);
  const [etcd, peer, server] = [
    `http://127.0.0.1:${etcdPort}`,
    `http://127.0.0.1:${peerPort}`,
    `https://127.0.0.1:${port}`,
  ];
  const tokens = { admin: randomUUID(), closeout: randomUUID() };
  const caFile = join(dir, 'apiserver.crt');
  const children = [];

  function write(name, content) {
    writeFileSync(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  }

  function start(path, flags) {
    const log = join(dir, `${children.length}.log`);
    const fd = openSync(log, 'w');
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    // With no inherited environment, nothing can lead a server to another cluster or a proxy.
    const child = spawn(path, args, {
      cwd: dir,
      env: { HOME: dir, PATH: '/usr/sbin:/usr/bin:/sbin:/bin' },
      stdio: ['ignore', fd, fd],
    });
    closeSync(fd);
    children.push({ child, log, exited: once(child, 'exit') });
  }

  function kubeconfig({
    cluster = { server, 'certificate-authority': caFile },
    user = { token: tokens.closeout },
    namespace,
  } = {}) {
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'test', cluster }],
      users: [{ name: 'test', user }],
      contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace } }],
      'current-context': 'test',
    };
    return write(`${randomUUID()} é.kubeconfig`, JSON.stringify(config));
  }

  /** A request that does not go through the adapter. It gives null for a 404. */
  async function admin(method, path, body) {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const payload = body ? JSON.stringify(body) : '';
    const headers = {
      authorization: `Bearer ${tokens.admin}`,
      'content-type': type,
      'content-length': Buffer.byteLength(payload),
    };
    const [response] = await once(
      request(server + path, { method, headers, ca: readFileSync(caFile) }).end(payload),
      'response',
    );
    const answer = await json(response).catch(() => ({}));
    if (response.statusCode === 404 && method === 'GET') return null;
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${response.statusCode} ${answer.message}`);
    return answer;
  }

  /** Waits until the check holds, but not for a server that has died. */
  async function ready(check) {
    const died = children.map(async ({ exited, log }) => {
      await exited;
      throw new Error(`A server exited:\n${readFileSync(log, 'utf8').slice(-2000)}`);
    });
    await Promise.race([eventually(check), ...died]);
  }

  async function endServers() {
    for (const { child } of children) child.kill('SIGKILL');
    await Promise.allSettled(children.splice(0).map(({ exited }) => exited));
  }

  async function stop() {
    await endServers();
    rmSync(dir, { recursive: true });
  }

  /** Starts the servers on the data with this name. New data makes a new cluster with the same URL, certificate and tokens. */
  async function serve(data) {
    await endServers();
    start(etcdPath, {
      'data-dir': `etcd-${data}`,
      'listen-client-urls': etcd,
      'advertise-client-urls': etcd,
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    });
    const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
    const key = write('accounts.key', privateKey.export({ type: 'sec1', format: 'pem' }));
    start(apiPath, {
      'etcd-servers': etcd,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': port,
      // The reconciler refuses to advertise a loopback address.
      'endpoint-reconciler-type': 'none',
      'cert-dir': dir,
      'token-auth-file': write('tokens.csv', `${tokens.admin},admin,1,system:masters\n${tokens.closeout},closeout,2\n`),
      'authorization-mode': 'RBAC',
      'service-account-issuer': server,
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      'service-cluster-ip-range': '10.0.0.0/24',
      'kubelet-preferred-address-types': 'InternalIP',
      'disable-admission-plugins': 'ServiceAccount',
      // ConfigMaps are then paged straight from etcd, where a test can compact the snapshot away.
      'watch-cache-sizes': 'configmaps#0',
    });
    await ready(async () => (await admin('GET', '/readyz')) ?? Promise.reject(new Error('not ready')));
    start(managerPath, {
      kubeconfig: kubeconfig({ user: { token: tokens.admin } }),
      controllers: 'garbagecollector,job,pvc-protection',
      'leader-elect': false,
      'secure-port': 0,
      'kube-api-qps': 500,
      'kube-api-burst': 500,
    });
    const canary = '/api/v1/namespaces/default/configmaps';
    await eventually(() => admin('POST', canary, { metadata: { name: 'canary' } }));
    await admin('DELETE', `${canary}/canary`, { propagationPolicy: 'Foreground' });
    await ready(async () => (await admin('GET', `${canary}/canary`)) && Promise.reject(new Error('no collector')));
  }

  try {
    await serve('first');
  } catch (error) {
    await stop();
    throw error;
  }
  return { server, etcd, caFile, tokens, write, kubeconfig, admin, start, ready, serve, stop };
}
