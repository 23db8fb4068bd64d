import { readFileSync } from 'node:fs';
import type { TestContext } from 'vitest';
import type { Host } from '../../../backends/host.js';
import { type KubernetesPodOptions, kubernetesPodHost } from '../../../backends/kubernetes/index.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { built } from '../../cli/home.js';
import { type Seen, startGateway } from '../../hosted/gateway.js';
import { newNamespace } from '../kubernetes/namespace.js';
import { onNode } from './node.js';

const rules = [
  { apiGroups: [''], resources: ['pods'], verbs: ['create', 'get', 'list', 'delete'] },
  { apiGroups: [''], resources: ['pods/exec'], verbs: ['create', 'get'] },
];

export const isExec = ({ url }: Seen) => url.includes('/exec?');

/** One test's namespace, behind a gateway. */
export async function openAccount(cluster, { onTestFinished }: TestContext) {
  const space = await newNamespace(cluster, undefined, rules);
  const { namespace } = space;
  const gateway = await startGateway({ ca: readFileSync(cluster.caFile) });
  gateway.upstream = cluster.server;
  onTestFinished(async () => {
    gateway.close();
    await cluster.admin('DELETE', space.path('pods'));
  });
  const kubeconfig = cluster.kubeconfig({ cluster: { server: gateway.url, 'insecure-skip-tls-verify': true } });
  const config = cluster.write(
    `${namespace}.mjs`,
    `import { kubernetesBackend } from '${built('backends/kubernetes/index.js')}';
    export default kubernetesBackend(${JSON.stringify({ pod: onNode() })});`,
  );
  return {
    ...space,
    gateway,
    kubeconfig,
    host: (options: KubernetesPodOptions = {}) =>
      kubernetesPodHost({ kubeconfig, namespace, pod: onNode(), pageSize: 2, ...options }),
    flags: ['--config', config],
    env: { KUBECONFIG: kubeconfig, CLOSEOUT_KUBERNETES_NAMESPACE: namespace },
    credentialVariables: ['KUBECONFIG'],
    credentials: () => [cluster.tokens.closeout],
    // The server gives an expired token the same answer as one that it does not know.
    expiry: gateway.disruption(({ headers }) => void Object.assign(headers, { authorization: 'Bearer expired' })),
    count: async () => (await space.names('pods')).length,
    isCreate: ({ method }: Seen) => method === 'POST',
    isDelete: ({ method }: Seen) => method === 'DELETE',
    check: {
      pageOverflow: 3,
      patienceMs: 90_000,
      deadlineMs: 2000,
      moveRevision: (id: string) =>
        cluster.admin('PATCH', space.path('pods', id), { metadata: { annotations: { moved: 'yes' } } }),
    },
  };
}

/** A controller for one test. */
export function controllerOf({ onTestFinished }: TestContext, host: Host) {
  const controller = createController({ backend: { name: 'pods', providers: { host } }, store: memoryStore() });
  onTestFinished(() => controller.close());
  return controller;
}
