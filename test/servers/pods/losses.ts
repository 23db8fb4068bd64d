import { expect, type TestContext, test } from 'vitest';
import { eventually } from '../kubernetes/cluster.js';
import { context, intent } from '../kubernetes/namespace.js';
import { controllerOf, openAccount } from './account.js';
import { image, nodeName, onNode } from './node.js';

/** Starts a task that would exit 0 on SIGTERM, and gives its Pod once it runs. */
async function startTask(cluster, t: TestContext, options = {}) {
  const account = await openAccount(cluster, t);
  const host = account.host(options);
  const argv = ['sh', '-c', 'trap "exit 0" TERM; echo started; sleep 600 & wait'];
  const ended = controllerOf(t, host).run({ argv, input: null, deadlineMs: 900_000 });
  return eventually(async () => {
    const [pod] = (await cluster.admin('GET', account.path('pods'))).items;
    const id = `${account.namespace}/${pod.metadata.name}/${pod.metadata.uid}`;
    expect(account.gateway.seen.some(({ url }) => url.includes('command=start&'))).toBe(true);
    expect((await host.output(id, { cursor: null, waitMs: 1000 }, context)).chunks).not.toEqual([]);
    return { account, host, pod, id, ended };
  });
}

const lost = (words: string) => ({
  task: { outcome: 'unresolved', reason: 'platform-loss', trusted: true, detail: expect.stringContaining(words) },
  cleanup: { status: 'verified' },
});

export function lossTests(cluster): void {
  test('a Pod that is evicted through the API, as by a drain, is a platform loss', async (t) => {
    const { account, pod, id, ended } = await startTask(cluster, t);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: pod.metadata.name } };
    await cluster.admin('POST', `${account.path('pods', id)}/eviction`, eviction);
    expect([await ended, await account.count()]).toMatchObject([lost(''), 0]);
  });

  test('a Pod that is replaced under its name is a platform loss, and the new one is neither used nor deleted', async (t) => {
    const { account, host, pod, id, ended } = await startTask(cluster, t);
    const path = account.path('pods', id);
    const { name, labels } = pod.metadata;
    // The controller hears nothing until the copy runs, and so never sees the name free.
    let replaced = () => {};
    const replacing = new Promise<undefined>((resolve) => {
      replaced = () => resolve(undefined);
    });
    account.gateway.fault = () => replacing;
    await cluster.admin('DELETE', path);
    await eventually(async () => expect(await cluster.admin('GET', path)).toBe(null));
    const copy = await cluster.admin('POST', account.path('pods'), { metadata: { name, labels }, spec: pod.spec });
    await eventually(async () => expect((await cluster.admin('GET', path)).status.phase).toBe('Running'));
    replaced();

    expect(await ended).toMatchObject(lost('the host disappeared'));
    await expect(host.stop(id, { unstartedOnly: false }, context)).rejects.toThrow(`Another Pod has the name ${name}`);
    expect((await cluster.admin('GET', path)).metadata).not.toHaveProperty('deletionTimestamp');
    const copyId = `${account.namespace}/${name}/${copy.metadata.uid}`;
    expect(await host.report(copyId, { waitMs: 0 }, context)).toEqual({ state: 'not-started' });
  });

  test('with no controller, the kubelet ends a Pod at its expiry, and it then no longer counts as running', async (t) => {
    const account = await openAccount(cluster, t);
    const host = account.host();
    const { id } = await host.create({ ...intent(), expiresAt: Date.now() + 4000 }, context);
    await eventually(async () => expect(await host.inspect(id, context)).toMatchObject({ running: false }));
    const report = await host.report(id, { waitMs: 0 }, context);
    expect(report).toEqual({ state: 'invalid', lost: true, detail: expect.stringContaining('DeadlineExceeded') });
  });

  test("the end of the task's container is a platform loss, though another container keeps the Pod running", async (t) => {
    const account = await openAccount(cluster, t);
    const other = { name: 'database', command: ['sh', '-c', 'trap exit TERM; sleep 600 & wait'] };
    const host = account.host({ pod: onNode({ containers: [{}, other] }), user: 'root' });
    const record = await controllerOf(t, host).run({ argv: ['sh', '-c', 'kill 1; sleep 600'], input: null });
    expect([record, await account.count()]).toMatchObject([lost('the container "task" exited'), 0]);
  });
}

export function preemptionTests(cluster): void {
  test('a Pod that the kubelet evicts stays as an object, which gives the reason and is then removed', async (t) => {
    const node = await cluster.admin('GET', `/api/v1/nodes/${nodeName}`);
    const cpus = Number(node.status.allocatable.cpu) * 0.6;
    const { account, ended } = await startTask(cluster, t, { cpus });
    const critical = { name: 'critical', image, resources: { requests: { cpu: `${Math.round(cpus * 1000)}m` } } };
    await cluster.admin('POST', '/api/v1/namespaces/kube-system/pods', {
      metadata: { name: 'critical' },
      ...onNode({ priorityClassName: 'system-node-critical', containers: [critical] }),
    });
    expect([await ended, await account.count()]).toMatchObject([lost('preempted by Kubelet'), 0]);
  });
}
