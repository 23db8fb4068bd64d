import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { parseReply } from '../http.js';
import type { Cluster } from './cluster.js';
import type { Target } from './options.js';
import { failureOf, succeeded } from './status.js';

const discoverySchema = z.object({
  resources: z.array(z.object({ name: z.string(), kind: z.string(), namespaced: z.boolean() })),
});

/** Where the server keeps the target's objects. */
export interface Collection {
  readonly path: string;
  readonly plural: string;
}

/** Asks the server for the kind's plural, which no rule can derive. It changes nothing, so no failure is `unknown`. */
export async function discover(cluster: Cluster, target: Target, signal: AbortSignal): Promise<Collection> {
  const { apiVersion, kind, namespace } = target;
  const root = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
  const unserved = `${cluster.server} does not serve the kind ${kind} in ${apiVersion}. See "kubectl api-resources".`;
  try {
    const reply = await cluster.send({ method: 'GET', path: root, signal });
    if (reply.status === 404) throw new ProviderError('refused', unserved);
    if (!succeeded(reply)) throw failureOf(reply);
    // A subresource, such as pods/status, has its parent's kind.
    const found = parseReply(reply, discoverySchema).resources.find((it) => it.kind === kind && !it.name.includes('/'));
    if (!found) throw new ProviderError('refused', unserved);
    if (!found.namespaced) throw new ProviderError('refused', `A ${kind} is not namespaced. Choose a kind that is.`);
    return { path: `${root}/namespaces/${namespace}/${found.name}`, plural: found.name };
  } catch (error) {
    if (!(error instanceof ProviderError) || error.kind !== 'unknown') throw error;
    throw new ProviderError('try-later', error.message, { retryAfterMs: error.retryAfterMs, cause: error });
  }
}
