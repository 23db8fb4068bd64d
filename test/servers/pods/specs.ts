import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { kubernetesBackend } from '../../../backends/kubernetes/index.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { user } from '../../cli/home.js';
import { eventually } from '../kubernetes/cluster.js';
import { context, intent } from '../kubernetes/namespace.js';
import { controllerOf, openAccount } from './account.js';
import { image, nodeName, onNode } from './node.js';

const nothing = { argv: ['true'], input: null };

export function specTests(cluster): void {
  test('--backend kubernetes needs only an image, and its flags shape a Pod with safe defaults', async (t) => {
    const account = await openAccount(cluster, t);
    let pod: { spec?: object } = {};
    // This node has no scheduler and no Pod network, so the gateway adds what an admission webhook would.
    account.gateway.fault = async (request) => {
      if (!account.isCreate(request)) return;
      const asked = JSON.parse(`${request.body}`);
      pod = await cluster.admin('POST', request.url, { ...asked, ...onNode(asked.spec) });
      return { status: 201, body: JSON.stringify(pod) };
    };
    const me = user(t, account.env);
    me.write('in é.txt', 'given\n');
    const flags = [
      '--image',
      image,
      '--memory',
      '64m',
      '--cpus',
      '0.05',
      '--user',
      'app',
      '--lifetime',
      '1h',
      '--in',
      '.',
    ];
    const script =
      'cat in*; id -un; echo "$FROM_IMAGE"; grep NoNewPrivs /proc/self/status; mv /closeout/box /closeout/b';
    const { code, stdout, stderr } = await me.closeout('run', '--backend', 'kubernetes', ...flags, 'sh', '-c', script);
    expect([code, stdout], stderr).toEqual([1, expect.stringContaining('given\napp\nyes\nNoNewPrivs:\t1\n')]);
    expect(stderr).toContain('Operation not permitted');
    const size = { cpu: '50m', memory: `${2 ** 26}` };
    expect(pod.spec).toMatchObject({
      restartPolicy: 'Never',
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      activeDeadlineSeconds: expect.toSatisfy((seconds) => seconds > 3000 && seconds <= 3600),
      containers: [{ resources: { requests: size, limits: size } }],
    });
    expect(await account.count()).toBe(0);
  });

  test("the user's own spec is kept, and the task runs with no root, no capability and a read-only image", async (t) => {
    const { kubeconfig, namespace, path } = await openAccount(cluster, t);
    await cluster.admin('POST', path('serviceaccounts'), { metadata: { name: 'builder' } });
    const pod = {
      metadata: { labels: { team: 'web' } },
      spec: {
        serviceAccountName: 'builder',
        nodeSelector: { 'kubernetes.io/os': 'linux' },
        securityContext: { runAsNonRoot: true, runAsUser: 1234 },
        containers: [
          {
            image,
            env: [{ name: 'STAGE', value: 'test' }],
            resources: { requests: { memory: '64Mi' } },
            securityContext: { readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
          },
        ],
      },
    };
    const backend = kubernetesBackend({ kubeconfig, namespace, pod: { ...pod, ...onNode(pod.spec) } });
    const controller = createController({ backend, store: memoryStore() });
    t.onTestFinished(() => controller.close());
    let live: { spec?: object } = {};
    const record = await controller.run({
      input: null,
      artifacts: ['seen'],
      async task(sandbox) {
        [live] = (await cluster.admin('GET', path('pods'))).items;
        await sandbox.exec(['sh', '-c', 'echo "$(id -u) $STAGE" >seen']);
      },
    });
    expect(record).toMatchObject({ phase: 'complete', task: { outcome: 'success' } });
    expect(await text(await controller.readArtifact(record.runId, 'seen'))).toBe('1234 test\n');
    expect(live).toMatchObject({
      metadata: { labels: { team: 'web' } },
      spec: {
        serviceAccountName: 'builder',
        nodeSelector: { 'kubernetes.io/os': 'linux' },
        containers: [
          { resources: { requests: { memory: '64Mi' } }, securityContext: { readOnlyRootFilesystem: true } },
        ],
      },
    });
  });

  test('what a Pod cannot honour is refused before any create', async (t) => {
    const { host, gateway } = await openAccount(cluster, t);
    const refusals = [
      [{ pod: {} }, {}, 'name one with --image'],
      [{}, { network: 'none' }, 'NetworkPolicy'],
      [{}, { mounts: [] }, '"mounts"'],
      [{}, { pod: { spec: { hostPID: true } } }, '"pod"'],
      [{}, { user: '1000:1000' }, 'runAsUser'],
      [{ pod: { containers: [] } }, {}, '"containers"'],
      [{ pod: onNode({ restartPolicy: 'Always' }) }, {}, 'must be Never'],
      [{ pod: onNode({ containers: [{ command: ['make'] }] }) }, {}, 'command is set by closeout'],
      [{ pod: onNode({ terminationGracePeriodSeconds: 0 }) }, {}, 'forced'],
      [{ namespace: 'a/b' }, {}, 'DNS label'],
      [{ imag: 'x' }, {}, 'kubernetesPodHost has no option called "imag"'],
    ] as const;
    for (const [options, params, words] of refusals) {
      const run = async () => controllerOf(t, host(options)).run({ ...nothing, params: { host: params } });
      await expect(run()).rejects.toMatchObject({ code: 'bad-request', message: expect.stringContaining(words) });
    }
    expect(gateway.seen).toEqual([]);
  });

  const failingInit = { name: 'prepare', image, command: ['sh', '-c', 'exit 4'] };
  test.for([
    ['a missing image', { image: 'localhost/missing:1' }, 'ErrImageNeverPull'],
    ['a failed init container', { pod: onNode({ initContainers: [failingInit] }) }, '"prepare" exited with 4'],
    ['no node', { pod: onNode({ nodeName: undefined }), startTimeoutMs: 500 }, 'did not start within 500ms'],
    [
      'a user that only root could switch to',
      { pod: onNode({ securityContext: { runAsUser: 1234 } }), user: 'app' },
      'runs as 1234',
    ],
    ['a misspelt field', { pod: onNode({ nodeSelecter: {} }) }, 'unknown field "spec.nodeSelecter"'],
  ] as const)(
    'with %s, the task is unavailable, the record says why and no Pod stays',
    async ([, options, words], t) => {
      const account = await openAccount(cluster, t);
      const record = await controllerOf(t, { ...account.host(options), tries: 2 }).run(nothing);
      expect(record).toMatchObject({ task: { reason: 'sandbox-unavailable' }, cleanup: { status: 'verified' } });
      expect(JSON.stringify(record)).toContain(JSON.stringify(words).slice(1, -1));
      expect(await account.count()).toBe(0);
    },
  );

  test('a Pod that waits for a node says why, and is used once it has one', async (t) => {
    const account = await openAccount(cluster, t);
    const host = account.host({ pod: onNode({ nodeName: undefined }) });
    const { id } = await host.create(intent(), context);
    const pod = account.path('pods', id);
    const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message: 'no room' };
    await cluster.admin('PATCH', `${pod}/status`, { status: { conditions: [condition] } });
    const told: string[] = [];
    const handshake = host.handshake(id, {}, { ...context, progress: (line) => told.push(line) });
    await eventually(() => expect(told).toEqual(['waiting for the Pod: Unschedulable: no room']));
    await cluster.admin('POST', `${pod}/binding`, { metadata: { name: id.split('/')[1] }, target: { name: nodeName } });
    expect((await handshake).runtimeId).toMatch(/^linux-/);
  });
}
