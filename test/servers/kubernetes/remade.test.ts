import { afterAll, expect, onTestFinished, test } from 'vitest';
import { localHost } from '../../../backends/local/index.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { folderWith } from '../../local/sandbox.js';
import { eventually, startCluster } from './cluster.js';
import { context, newNamespace, secret } from './namespace.js';

const cluster = await startCluster();
afterAll(cluster.stop);

test("a cluster has one name, for an administrator and for a service account with no rights, and it is a stored object's UID", async () => {
  const space = await newNamespace(cluster);
  await cluster.admin('POST', space.path('serviceaccounts'), { metadata: { name: 'bare' } });
  const { status } = await cluster.admin('POST', `${space.path('serviceaccounts')}/bare/token`, { spec: {} });
  const exempt = await cluster.admin('GET', '/apis/flowcontrol.apiserver.k8s.io/v1/prioritylevelconfigurations/exempt');
  for (const token of [cluster.tokens.admin, cluster.tokens.closeout, status.token]) {
    const provider = space.provider(secret, { kubeconfig: cluster.kubeconfig({ user: { token } }) });
    await eventually(async () => expect(await provider.instance(context)).toBe(`cluster ${exempt.metadata.uid}`));
  }
});

test("a cluster that is remade at the same URL does not show the first one's object absent", {
  timeout: 300_000,
}, async () => {
  const space = await newNamespace(cluster);
  const object = { ...space.provider(secret), tries: 2 };
  const backend = {
    name: 'test',
    providers: { host: localHost({ root: folderWith() }), object },
    dependsOn: { host: ['object'] },
  };
  const controller = createController({ backend, store: memoryStore() });
  onTestFinished(() => controller.close());
  async function remake() {
    await cluster.serve('second');
    await newNamespace(cluster, space.namespace);
  }

  const record = await controller.run({ task: remake, input: null, deadlineMs: 3_600_000 });
  expect(record).toMatchObject({ phase: 'needs-reconciliation', task: { outcome: 'success' } });
  const { id, status, errors } = record.cleanup.resources.object;
  expect([status, errors.at(-1).message]).toEqual([
    'unconfirmed',
    expect.stringMatching(/belongs to cluster .* but cluster/),
  ]);
  expect(await object.inspect(id, context)).toBe(null);
  expect(await controller.cleanup()).toMatchObject({ ok: false, failed: [{ runId: record.runId }] });

  await cluster.serve('first');
  expect(await space.names('secrets')).toHaveLength(1);
  expect(await controller.cleanup()).toMatchObject({ ok: true, records: [{ phase: 'complete' }] });
  expect(await space.names('secrets')).toEqual([]);
});
