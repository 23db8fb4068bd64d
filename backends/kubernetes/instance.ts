import { ProviderError } from '../../events/errors.js';
import type { Cluster } from './cluster.js';
import { failureOf, succeeded } from './status.js';

/**
 * Names a cluster without any right in it. Each answer carries the UID of the priority level that served the request, and
 * a health probe is served by `exempt` whoever sends it. That object is stored once, when the cluster is made.
 */
export async function clusterName(cluster: Cluster, signal: AbortSignal): Promise<string> {
  const reply = await cluster.send({ method: 'GET', path: '/livez', signal });
  const uid = reply.headers.get('x-kubernetes-pf-prioritylevel-uid');
  if (uid) return `cluster ${uid}`;
  if (uid === '') throw new ProviderError('try-later', `${cluster.server} is still starting.`);
  // API Priority and Fairness is off, or a gateway drops the header or keeps the path to itself.
  if (succeeded(reply) || reply.status === 403 || reply.status === 404) return 'a cluster that gives no UID';
  throw failureOf(reply);
}
