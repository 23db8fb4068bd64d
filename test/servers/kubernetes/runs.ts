import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { kubernetesObject } from '../../../backends/kubernetes/index.js';
import { localHost } from '../../../backends/local/index.js';
import { resourceName } from '../../../controller/requests/plan.js';
import { systemClock } from '../../../controller/runtime/system-clock.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { context, intent, pod, podSpec, secret } from './namespace.js';
import { startProxy } from './proxy.js';

const request = { argv: ['true'], deadlineMs: 3_600_000 };

function scratch() {
  const root = mkdtempSync(join(tmpdir(), 'closeout-hosts-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  return root;
}

/** A controller for a local host and one object. Its clock is real, but a test can move it forward. */
function setUp(object) {
  const time = { skippedMs: 0 };
  const clock = { after: systemClock.after, now: () => Date.now() + time.skippedMs };
  const backend = {
    name: 'test',
    providers: { host: localHost({ root: scratch() }), object },
    dependsOn: { host: ['object'] },
  };
  const controller = createController({ backend, store: memoryStore(), owner: 'tests', clock });
  onTestFinished(() => controller.close());
  return { controller, time };
}

/** A run in which `meddle` gets the object's path just before its first delete reaches the server. */
async function runWith(meddle, { cluster, space }) {
  const proxy = await startProxy(cluster);
  proxy.fault = async ({ method, url }) => {
    if (method !== 'DELETE') return;
    proxy.fault = undefined;
    await meddle(url);
  };
  const { controller } = setUp(space.provider(secret, { kubeconfig: proxy.kubeconfig }));
  const record = await controller.run(request);
  return { controller, record, object: record.cleanup.resources.object };
}

export function runTests() {
  test('a run gets a Secret and a Pod that uses it, and both are proved gone', async ({ cluster, space }) => {
    const [kubeconfig, namespace, root] = [cluster.kubeconfig(), space.namespace, scratch()];
    const login = kubernetesObject({
      kubeconfig,
      namespace,
      manifest: { apiVersion: 'v1', kind: 'Secret', stringData: { POSTGRES_PASSWORD: 'correct horse' } },
    });
    const database = kubernetesObject({
      kubeconfig,
      namespace,
      apiVersion: 'v1',
      kind: 'Pod',
      manifest(intent, params) {
        const [, name] = intent.dependencies.login.split('/');
        return { spec: { containers: [{ name: 'db', image: params.image, envFrom: [{ secretRef: { name } }] }] } };
      },
      secrets: (pod) => ({ env: { DATABASE_POD: pod.metadata.name } }),
    });
    const backend = {
      name: 'with-database',
      providers: { host: localHost({ root }), login, database },
      dependsOn: { database: ['login'], host: ['database'] },
    };
    const controller = createController({ backend, store: memoryStore() });
    const record = await controller.run({
      argv: ['sh', '-c', 'test -n "$DATABASE_POD"'],
      params: { database: { image: 'postgres:17' } },
    });

    expect(record).toMatchObject({
      phase: 'complete',
      cleanup: { resources: { login: { status: 'removed' }, database: { status: 'removed' } } },
    });
    expect([...(await space.names('secrets')), ...(await space.names('pods'))]).toEqual([]);
    expect(JSON.stringify(await controller.events(record.runId))).not.toContain('correct horse');
  });

  test('a create whose answer is lost is found, and not sent again', async ({ cluster, space }) => {
    const proxy = await startProxy(cluster);
    proxy.fault = ({ method }) => method === 'POST' && 'lose-answer';
    const record = await setUp(space.provider(secret, { kubeconfig: proxy.kubeconfig })).controller.run(request);
    expect(record.phase).toBe('complete');
    expect(proxy.seen.filter(({ method }) => method === 'POST')).toHaveLength(1);
    expect(await space.names('secrets')).toEqual([]);
  });

  test('a stale resourceVersion stays in the record, and the next delete works', async ({ cluster, space }) => {
    const annotate = (path) => cluster.admin('PATCH', path, { metadata: { annotations: { a: 'b' } } });
    const { object } = await runWith(annotate, { cluster, space });
    expect(object).toMatchObject({ status: 'removed', errors: [{ kind: 'stale' }] });
    expect(await space.names('secrets')).toEqual([]);
  });

  test('an object that changes owner just before its delete survives, and the run stays open', async ({
    cluster,
    space,
  }) => {
    const relabel = (path) => cluster.admin('PATCH', path, { metadata: { labels: { 'closeout/owner': 'them' } } });
    const { record, object } = await runWith(relabel, { cluster, space });
    expect(record.phase).toBe('needs-reconciliation');
    expect(object).toMatchObject({ status: 'unconfirmed', foreign: true });
    expect(await space.names('secrets')).toEqual([object.name]);
  });

  test('an object that takes the name and labels just before the delete survives', async ({ cluster, space }) => {
    const replace = async (path) => {
      const { name, labels } = (await cluster.admin('GET', path)).metadata;
      await cluster.admin('DELETE', path);
      await cluster.admin('POST', space.path('secrets'), { metadata: { name, labels } });
    };
    const { object } = await runWith(replace, { cluster, space });
    expect(object.status).toBe('absent');
    expect(await space.names('secrets')).toEqual([object.name]);
  });

  test('revoked permission keeps the run open until it is back', async ({ cluster, space }) => {
    const { controller, record, object } = await runWith(space.revoke, { cluster, space });
    expect(record).toMatchObject({ phase: 'needs-reconciliation', task: { outcome: 'success' } });
    expect(object.status).toBe('unconfirmed');
    expect(object.errors[0].message).toContain('403');

    await space.grant();
    expect((await controller.cleanup()).records).toMatchObject([{ phase: 'complete' }]);
    expect(await space.names('secrets')).toEqual([]);
  });

  test('a stuck finalizer keeps the run open until it is lifted', async ({ cluster, space }) => {
    const provider = space.provider({ ...secret, metadata: { finalizers: ['example.com/hold'] } });
    let deleted = false;
    const { controller, time } = setUp({
      ...provider,
      delete: (...args) =>
        provider.delete(...args).finally(() => {
          deleted = true;
        }),
      // Each read after the delete stands for minutes of waiting.
      inspect: (...args) =>
        provider.inspect(...args).finally(() => {
          time.skippedMs += deleted ? 180_000 : 0;
        }),
    });
    const record = await controller.run(request);
    const { object, host } = record.cleanup.resources;
    expect(record.phase).toBe('needs-reconciliation');
    expect(object).toMatchObject({ status: 'unconfirmed', lastSeen: 'present' });
    expect(host.status).toBe('removed');

    await cluster.admin('PATCH', space.path('secrets', object.id), { metadata: { finalizers: null } });
    expect((await controller.cleanup()).records).toMatchObject([{ phase: 'complete' }]);
  });

  test('the sweep removes expired orphans on every page, but not a Pod that still runs', async ({ space }) => {
    const kind = { apiVersion: 'v1', kind: 'Pod', pageSize: 1 };
    const provider = space.provider((_, spec) => ({ ...pod, spec: { ...podSpec, ...spec } }), kind);
    const orphan = async (run, expiry, params = {}) => {
      const labels = { owner: 'tests', run, expiry };
      const name = resourceName(labels, 'object');
      await provider.create({ ...intent(), name, labels }, { ...context, params });
      return name;
    };
    await orphan('expired-1', '1');
    await orphan('expired-2', '1');
    const kept = [await orphan('running', '1', { nodeName: 'node-1' }), await orphan('unexpired', '99999999999')];

    const { orphans } = await setUp(provider).controller.sweep();
    expect(Object.fromEntries(orphans.map(({ run, status }) => [run, status]))).toEqual({
      'expired-1': 'removed',
      'expired-2': 'removed',
      running: 'kept-running',
      unexpired: 'kept-unexpired',
    });
    expect(await space.names('pods')).toEqual(kept.sort());
  });
}
