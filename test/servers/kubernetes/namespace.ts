import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { kubernetesObject } from '../../../backends/kubernetes/index.js';
import { eventually } from './cluster.js';

const never = new AbortController().signal;
export const context = { signal: never, unwanted: never, params: {}, progress() {}, count() {} };

export const secret = { apiVersion: 'v1', kind: 'Secret', stringData: { password: 'correct horse' } };
export const podSpec = { restartPolicy: 'Never', containers: [{ name: 'main', image: 'never-pulled' }] };
export const pod = { apiVersion: 'v1', kind: 'Pod', spec: podSpec };

export function intent(labels = {}) {
  const run = randomUUID();
  const expiresAt = Date.now() + 3_600_000;
  return {
    name: `closeout-${run.slice(0, 8)}`,
    labels: { owner: 'tests', run, expiry: String(Math.ceil(expiresAt / 1000)), ...labels },
    idempotencyKey: run,
    expiresAt,
    dependencies: {},
  };
}

const fourVerbs = [{ apiGroups: ['*'], resources: ['*'], verbs: ['create', 'get', 'list', 'delete'] }];

/** A fresh namespace, in which the adapter's user has only the rights that the manual lists. */
export async function newNamespace(cluster, namespace = `test-${randomUUID().slice(0, 8)}`, rules = fourVerbs) {
  const rbac = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}`;
  const metadata = { name: 'closeout' };

  function authorizerSays(allowed) {
    const spec = { user: 'closeout', resourceAttributes: { namespace, verb: 'get', resource: 'pods' } };
    return eventually(async () => {
      const review = await cluster.admin('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
      expect(review.status.allowed).toBe(allowed);
    });
  }

  async function grant() {
    const roleRef = { kind: 'Role', name: 'closeout' };
    await cluster.admin('POST', `${rbac}/rolebindings`, {
      metadata,
      roleRef,
      subjects: [{ kind: 'User', name: 'closeout' }],
    });
    await authorizerSays(true);
  }

  async function revoke() {
    await cluster.admin('DELETE', `${rbac}/rolebindings/closeout`);
    await authorizerSays(false);
  }

  await cluster.admin('POST', '/api/v1/namespaces', { metadata: { name: namespace } });
  await cluster.admin('POST', `${rbac}/roles`, { metadata, rules });
  await grant();

  /** The API path of a collection, or of the object with this id. */
  const path = (plural, id, root = '/api/v1') =>
    `${root}/namespaces/${namespace}/${plural}${id ? `/${id.split('/')[1]}` : ''}`;
  return {
    namespace,
    grant,
    revoke,
    path,
    names: async (plural) => (await cluster.admin('GET', path(plural))).items.map((item) => item.metadata.name),
    provider: (manifest, options) =>
      kubernetesObject({ manifest, namespace, kubeconfig: cluster.kubeconfig(), ...options }),
  };
}
