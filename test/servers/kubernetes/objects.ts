import { expect, test } from 'vitest';
import { checkProvider } from '../../../verify/testing/conformance/index.js';
import { eventually } from './cluster.js';
import { context, intent, pod, podSpec, secret } from './namespace.js';
import { startProxy } from './proxy.js';

const claimSpec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } };
const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', spec: claimSpec };

export function objectTests() {
  test.for([
    ['secrets', secret],
    ['pods', pod],
    ['persistentvolumeclaims', claim],
  ])('%s pass the conformance suite', async ([plural, manifest], { cluster, space }) => {
    const proxy = await startProxy(cluster);
    const secrets = ({ metadata }) => ({ env: { MADE_AT: metadata.creationTimestamp } });
    const result = await checkProvider(
      space.provider(manifest, { kubeconfig: proxy.kubeconfig, pageSize: 2, secrets }),
      {
        outage: proxy.disruption(() => ({ status: 503 })),
        denial: { start: space.revoke, end: space.grant },
        failDeletes: proxy.disruption(({ method }) => method === 'DELETE' && { status: 500 }),
        loseCreateAnswers: proxy.disruption(({ method }) => method === 'POST' && 'lose-answer'),
        moveRevision: (id) => cluster.admin('PATCH', space.path(plural, id), { metadata: { annotations: { a: 'b' } } }),
        pageOverflow: 3,
      },
    );
    result.assert();
    expect(result.rules.filter(({ status }) => status !== 'passed').map(({ rule }) => rule)).toEqual([
      'idempotency-is-real',
    ]);
    expect(await space.names(plural)).toEqual([]);
  });

  test('a custom resource conforms, and is not called absent once its API is unserved', async ({ cluster, space }) => {
    const definitions = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    const versions = [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }];
    const spec = { group: 'example.com', scope: 'Namespaced', names: { kind: 'Mouse', plural: 'mice' }, versions };
    await cluster.admin('POST', definitions, { metadata: { name: 'mice.example.com' }, spec });
    // The garbage collector takes up to 30 s to learn of a new kind.
    const provider = space.provider(
      { apiVersion: 'example.com/v1', kind: 'Mouse' },
      { propagationPolicy: 'Background' },
    );
    const { id } = await eventually(() => provider.create(intent(), context));
    (await checkProvider(provider)).assert();

    await cluster.admin('PATCH', `${definitions}/mice.example.com`, {
      spec: { versions: [{ ...versions[0], served: false }] },
    });
    await eventually(async () =>
      expect(await cluster.admin('GET', space.path('mice', id, '/apis/example.com/v1'))).toBeNull(),
    );
    await expect(provider.inspect(id, context)).rejects.toMatchObject({ kind: 'unknown' });
    await expect(provider.delete(id, null, context)).rejects.toMatchObject({ kind: 'unknown' });
    await expect(provider.list({ labels: { owner: 'tests' } }, null, context)).rejects.toMatchObject({
      kind: 'unknown',
    });
  });

  test('a name reused under a new UID is another object, and survives', async ({ cluster, space }) => {
    const provider = space.provider(secret);
    const same = intent();
    const first = await provider.create(same, context);
    await expect(provider.create(same, context)).rejects.toMatchObject({ kind: 'refused' });
    await cluster.admin('DELETE', space.path('secrets', first.id));
    const second = await provider.create(same, context);
    const { revision } = await provider.inspect(second.id, context);

    expect(await provider.inspect(first.id, context)).toBeNull();
    await expect(provider.delete(first.id, revision, context)).rejects.toMatchObject({ kind: 'stale' });
    await expect(provider.delete(first.id, null, context)).rejects.toMatchObject({ kind: 'stale' });
    expect(await provider.inspect(second.id, context)).toMatchObject({ revision });
  });

  test('a Pod on a node is running, and stays present after its delete until the node lets it go', async ({
    cluster,
    space,
  }) => {
    const provider = space.provider({ ...pod, spec: { ...podSpec, nodeName: 'node-1' } });
    const { id } = await provider.create(intent(), context);
    expect(await provider.delete(id, null, context)).toBe('accepted');
    expect((await cluster.admin('GET', space.path('pods', id))).metadata.deletionGracePeriodSeconds).toBe(30);
    expect(await provider.inspect(id, context)).toMatchObject({ running: true });
    expect((await provider.list({ labels: { owner: 'tests' } }, null, context)).resources).toMatchObject([
      { running: true },
    ]);
  });

  test('a Pod that has ended, or that no node took, is not running', async ({ cluster, space }) => {
    const provider = space.provider((_, spec) => ({ spec: { ...podSpec, ...spec } }), {
      apiVersion: 'v1',
      kind: 'Pod',
    });
    const waiting = await provider.create(intent(), context);
    const ended = await provider.create(intent(), { ...context, params: { nodeName: 'node-1' } });
    expect(await provider.inspect(ended.id, context)).toMatchObject({ running: true });
    await cluster.admin('PATCH', `${space.path('pods', ended.id)}/status`, { status: { phase: 'Failed' } });
    for (const { id } of [waiting, ended])
      expect(await provider.inspect(id, context)).toMatchObject({ running: false });
  });

  test("a Pod's deadline is the run's expiry, or its own if that is sooner", async ({ cluster, space }) => {
    const deadlineOf = async (activeDeadlineSeconds) => {
      const { id } = await space
        .provider({ ...pod, spec: { ...podSpec, activeDeadlineSeconds } })
        .create(intent(), context);
      return (await cluster.admin('GET', space.path('pods', id))).spec.activeDeadlineSeconds;
    };
    expect(await deadlineOf(60)).toBe(60);
    for (const own of [undefined, 86_400]) expect(await deadlineOf(own)).toSatisfy((s) => s > 3400 && s <= 3600);
  });

  test('a Job is absent only once its Pods are', async ({ cluster, space }) => {
    const template = { metadata: { finalizers: ['example.com/hold'] }, spec: podSpec };
    const provider = space.provider({ apiVersion: 'batch/v1', kind: 'Job', spec: { template } });
    const { id } = await provider.create(intent(), context);
    await eventually(async () => expect(await provider.inspect(id, context)).toMatchObject({ running: true }));
    await provider.delete(id, null, context);
    const podPath = `${space.path('pods')}/${(await space.names('pods'))[0]}`;
    await eventually(async () =>
      expect((await cluster.admin('GET', podPath)).metadata.deletionTimestamp).toBeDefined(),
    );
    expect(await provider.inspect(id, context)).not.toBeNull();

    await cluster.admin('PATCH', podPath, { metadata: { finalizers: null } });
    await eventually(async () => expect(await provider.inspect(id, context)).toBeNull());
    expect(await space.names('pods')).toEqual([]);
  });

  test("the manifest's own labels stay, and labels that Kubernetes would refuse still work", async ({
    cluster,
    space,
  }) => {
    const provider = space.provider({ ...secret, metadata: { generateName: 'x-', labels: { team: 'ci' } } });
    const odd = intent({ owner: '_me', run: 'nightly.' });
    const { id } = await provider.create(odd, context);
    const { resources } = await provider.list(odd, null, context);
    expect(resources).toMatchObject([{ id, name: odd.name, labels: odd.labels }]);

    const after = await cluster.admin('PATCH', space.path('secrets', id), {
      metadata: { labels: { 'closeout/owner': 'them' } },
    });
    expect(after.metadata.labels.team).toBe('ci');
    expect((await provider.inspect(id, context)).labels.owner).toBe('them');
  });

  test("a listing does not carry Secrets' data", async ({ cluster, space }) => {
    const proxy = await startProxy(cluster);
    const provider = space.provider(secret, { kubeconfig: proxy.kubeconfig });
    const made = intent();
    await provider.create(made, context);
    await provider.list(made, null, context);
    const [created, listed] = proxy.seen.slice(-2).map(({ answer }) => answer);
    expect(created).toContain(btoa('correct horse'));
    expect(listed).toContain(made.name);
    expect(listed).not.toContain(btoa('correct horse'));
  });

  test('a listing whose snapshot is compacted away is incomplete, and works from the start', async ({
    cluster,
    space,
  }) => {
    const provider = space.provider({ apiVersion: 'v1', kind: 'ConfigMap' }, { pageSize: 1 });
    const query = { labels: { owner: 'tests' } };
    for (const each of [intent(), intent()]) await provider.create(each, context);
    const { next } = await provider.list(query, null, context);
    const { id } = await provider.create(intent(), context);
    const { revision } = await provider.inspect(id, context);
    await fetch(`${cluster.etcd}/v3/kv/compaction`, {
      method: 'POST',
      body: JSON.stringify({ revision, physical: true }),
    });

    expect(await provider.list(query, next, context)).toEqual({ resources: [], next: null, complete: false });
    const again = await provider.list(query, null, context);
    expect(await provider.list(query, again.next, context)).toMatchObject({ resources: [{}], complete: true });
  });
}
