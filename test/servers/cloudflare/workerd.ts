import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { buildSync } from 'esbuild';
import type { TestContext } from 'vitest';
import { cloudflareSandboxHost } from '../../../backends/cloudflare/index.js';
import { startGateway } from '../../hosted/gateway.js';
import { root } from '../../project/sources.js';
import type { ImageOptions, TestEngine } from '../podman/engine.js';
import { startEngineProxy } from './engine-proxy.js';

const binary: string = createRequire(import.meta.url)('workerd').default;
/** The folder that users deploy. Its own config gives the tests their date, classes and bindings. */
const shipped = join(root, 'dist/cloudflare-worker');
const wrangler = JSON.parse(readFileSync(join(shipped, 'wrangler.json'), 'utf8'));

export const PAGE_SIZE = 2;

/** Gives the engine the busybox image that stands in for Cloudflare's own. */
export async function importDefaultImage(engine: TestEngine, { files, ...options }: ImageOptions = {}): Promise<void> {
  const users = {
    '/etc/passwd': 'root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n',
    '/etc/group': 'root:x:0:\napp:x:1000:\nnogroup:x:65534:\n',
  };
  await engine.importImage('default', { ...options, files: { ...users, ...files } });
}

interface Deployed {
  /** The Worker's secret. Null leaves it unset. */
  secret: string | null;
  /** Names its namespaces. Another makes it another Worker. */
  account: string;
  images: Record<string, string>;
}

function configOf({ secret, account, images }: Deployed, dir: string): string {
  const named = Object.entries(images).map(([name, image]) => `(name = "${name}", image = "${image}")`);
  const namespaces = wrangler.migrations[0].new_sqlite_classes.map((name: string) => {
    const hasContainer = wrangler.containers.some(({ class_name }) => class_name === name);
    const container = hasContainer ? `, container = (images = [${named}])` : '';
    return `(className = "${name}", uniqueKey = "${account}-${name}", enableSql = true${container})`;
  });
  const variables = { ...wrangler.vars, PAGE_SIZE, ...(secret !== null && { CLOSEOUT_CLOUDFLARE_TOKEN: secret }) };
  const bindings = [
    ...wrangler.durable_objects.bindings.map(
      (one) => `(name = "${one.name}", durableObjectNamespace = "${one.class_name}")`,
    ),
    ...Object.entries(variables).map(([name, value]) => `(name = "${name}", text = ${JSON.stringify(`${value}`)})`),
  ];
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
  services = [
    (name = "internet", network = (allow = [])),
    (name = "storage", disk = (path = "${dir}/storage", writable = true)),
    (name = "main", worker = (
      modules = [(name = "worker.js", esModule = embed "worker.js")],
      compatibilityDate = "${wrangler.compatibility_date}",
      bindings = [${bindings}],
      durableObjectNamespaces = [${namespaces}],
      durableObjectStorage = (localDisk = "storage"),
      containerEngine = (localDocker = (socketPath = "unix:${dir}/proxy.sock", containerEgressInterceptorImage = "unused")),
    )),
  ],
);`;
}

/** Runs the shipped Worker in a workerd of the test's own, behind a gateway, until the test ends. */
export async function deployWorker(t: TestContext, engine: TestEngine, settings: Partial<Deployed> = {}) {
  const dir = mkdtempSync(join(engine.dir, 'workerd-'));
  mkdirSync(join(dir, 'storage'));
  const entryPoints = [join(shipped, wrangler.main)];
  buildSync({ entryPoints, outfile: join(dir, 'worker.js'), bundle: true, format: 'esm', external: ['cloudflare:*'] });
  const [token, account] = [randomBytes(24).toString('hex'), randomBytes(6).toString('hex')];
  const proxy = await startEngineProxy(engine.socketPath, join(dir, 'proxy.sock'));
  const gateway = await startGateway();
  let workerd: ChildProcess | undefined;
  let said = '';

  async function stop(): Promise<void> {
    if (workerd?.kill('SIGKILL')) await once(workerd, 'exit');
  }

  async function start(change: Partial<Deployed>): Promise<void> {
    writeFileSync(
      join(dir, 'config.capnp'),
      configOf({ secret: token, account, images: {}, ...settings, ...change }, dir),
    );
    workerd = spawn(binary, ['serve', '--verbose', '--control-fd=3', join(dir, 'config.capnp')], {
      env: {},
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    });
    workerd.stderr?.on('data', (bytes) => {
      said = (said + bytes).slice(-4000);
    });
    const [first] = await Promise.race([once(workerd.stdio[3] as Readable, 'data'), once(workerd, 'close')]);
    if (!Buffer.isBuffer(first)) throw new Error(`workerd did not start.\n${said}`);
    gateway.upstream = `http://127.0.0.1:${JSON.parse(`${first}`).port}`;
  }

  /** As a deploy does, it breaks the calls in flight and restarts every object. Storage and containers stay. */
  async function redeploy(change: Partial<Deployed> = {}, meanwhile?: () => unknown): Promise<void> {
    const { fault } = gateway;
    const restarted = stop()
      .then(meanwhile)
      .then(() => start(change));
    gateway.fault = (request) => restarted.then(() => fault?.(request));
    await restarted;
    gateway.fault = fault;
  }

  /** What the engine itself holds for this Worker, running or not. */
  const containers = async () => (await engine.containers()).filter(({ Names }) => Names[0].includes(account));
  const running = async () => (await containers()).filter(({ State }) => State === 'running');

  t.onTestFailed(() => console.error(`workerd said:\n${said}`));
  t.onTestFinished(async () => {
    await stop();
    gateway.close();
    proxy.close();
    for (const { Id } of await containers()) await engine.api('DELETE', `/containers/${Id}?force=true`);
  });
  await redeploy();
  return {
    token,
    gateway,
    proxy,
    redeploy,
    containers,
    running,
    env: { CLOSEOUT_CLOUDFLARE_URL: gateway.url, CLOSEOUT_CLOUDFLARE_TOKEN: token },
    host: (options = {}) => cloudflareSandboxHost({ baseUrl: gateway.url, token, ...options }),
  };
}
