import { ProviderError, refuseUnknown } from '../../events/errors.js';
import { parseReply } from '../http.js';
import type { Provider } from '../provider.js';
import { type Cluster, clusterOf } from './cluster.js';
import { type Collection, discover } from './discovery.js';
import { clusterName } from './instance.js';
import { selectorFor } from './labels.js';
import { bodyFor, checkManifest, secretValues } from './manifest.js';
import { isWorkload, type LiveObject, listSchema, objectSchema, partsOf, resourceOf } from './objects.js';
import { type KubernetesOptions, settingsOf, type Target } from './options.js';
import { failureOf, saysAbsent, succeeded } from './status.js';

/**
 * Asks for metadata only, so that a listing carries no Secret's data. A server that cannot do that gives whole objects.
 */
const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';

/** A provider that makes one namespaced Kubernetes object for each run, and deletes it under UID and version guards. */
export function kubernetesObject(options: KubernetesOptions): Provider {
  refuseUnknown('kubernetesObject', options, [
    'manifest',
    'apiVersion',
    'kind',
    'namespace',
    'kubeconfig',
    'context',
    'propagationPolicy',
    'pageSize',
    'createWindowMs',
    'secrets',
  ]);
  return objectsIn(clusterOf(options), options).provider;
}

/** The objects of one kind in one namespace. */
export interface Objects {
  readonly provider: Provider;
  readonly target: Target;
  /** The whole object, or null if it is gone. */
  read(id: string, signal: AbortSignal): Promise<LiveObject | null>;
}

export function objectsIn(cluster: Cluster, options: KubernetesOptions): Objects {
  const { propagationPolicy, pageSize, createWindowMs, ...target } = settingsOf(options, cluster.namespace);
  const { manifest, secrets } = options;
  let collection: Collection | undefined;

  async function locate(signal: AbortSignal): Promise<Collection> {
    collection ??= await discover(cluster, target, signal);
    return collection;
  }

  async function read(id: string, signal: AbortSignal): Promise<LiveObject | null> {
    const { name, uid } = partsOf(id, target);
    const { path, plural } = await locate(signal);
    const reply = await cluster.send({ method: 'GET', path: `${path}/${encodeURIComponent(name)}`, signal });
    if (saysAbsent(reply, plural, name)) return null;
    if (!succeeded(reply)) throw failureOf(reply);
    const object = parseReply(reply, objectSchema);
    // A name is only free for another object once ours is gone.
    return object.metadata.uid === uid ? object : null;
  }

  // The scope leaves out the API version, so that a run from before a move to a newer version can still be closed.
  const kindAndGroup = [target.kind, ...target.apiVersion.split('/').slice(0, -1)].join('.');

  const provider: Provider = {
    scope: `${cluster.server}/namespaces/${target.namespace}/${kindAndGroup}`,
    instance: ({ signal }) => clusterName(cluster, signal),
    createWindowMs,

    check() {
      if (typeof manifest !== 'function') checkManifest(manifest, target);
    },

    async create(intent, { params, signal, unwanted }) {
      const body = await bodyFor(manifest, target, intent, params);
      const { path } = await locate(signal);
      if (unwanted.aborted) throw new ProviderError('refused', 'The run no longer needs the object.');
      // Without strict validation, a misspelt field is dropped and the object is made anyway.
      const reply = await cluster.send({ method: 'POST', path, query: { fieldValidation: 'Strict' }, body, signal });
      if (!succeeded(reply)) throw failureOf(reply, secretValues(body));
      return { id: resourceOf(parseReply(reply, objectSchema), target).id };
    },

    async inspect(id, { signal }) {
      const object = await read(id, signal);
      return object && resourceOf(object, target);
    },

    async list({ labels, name }, cursor, { signal }) {
      const { path } = await locate(signal);
      const query = {
        labelSelector: selectorFor(labels),
        limit: String(pageSize),
        ...(name !== undefined && { fieldSelector: `metadata.name=${name}` }),
        ...(cursor !== null && { continue: cursor }),
      };
      const accept = isWorkload(target) ? undefined : METADATA_ONLY;
      const reply = await cluster.send({ method: 'GET', path, query, accept, signal });
      // The snapshot behind the cursor has been compacted, so the listing must start again.
      if (reply.status === 410 && cursor !== null) return { resources: [], next: null, complete: false };
      if (!succeeded(reply)) throw failureOf(reply);
      const { items, metadata } = parseReply(reply, listSchema);
      const resources = (items ?? []).map((object) => resourceOf(object, target));
      return { resources, next: metadata.continue || null, complete: true };
    },

    async delete(id, revision, { signal }) {
      const { name, uid } = partsOf(id, target);
      const { path, plural } = await locate(signal);
      // No grace period is sent: a forced delete removes a Pod's object while its containers may still run.
      const preconditions = { uid, resourceVersion: revision ?? undefined };
      const body = { apiVersion: 'v1', kind: 'DeleteOptions', propagationPolicy, preconditions };
      const reply = await cluster.send({ method: 'DELETE', path: `${path}/${encodeURIComponent(name)}`, body, signal });
      if (saysAbsent(reply, plural, name)) return 'not-found';
      if (!succeeded(reply)) throw failureOf(reply);
      return 'accepted';
    },

    ...(secrets && {
      async secrets(id, { signal }) {
        const object = await read(id, signal);
        if (!object) throw new ProviderError('refused', `${id} is gone, so it has no secrets to give.`);
        return secrets(object);
      },
    }),
  };
  return { provider, target, read };
}
