import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node';
import { CloseoutError, ProviderError } from '../../events/errors.js';
import { type HttpProxy, ProxyError, proxyFor } from '../../net/proxy.js';
import { baseUrlSchema, type HttpReply, jsonOf, requestWhole, transportFailure } from '../http.js';
import type { KubernetesOptions } from './options.js';

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly accept?: string;
  readonly body?: object;
  readonly signal: AbortSignal;
}

/** What a request needs to reach the server. */
interface Route {
  readonly credentials: RequestOptions;
  /** The environment's. A kubeconfig's own `proxy-url` comes with the credentials, and goes first, as with kubectl. */
  proxyFor(url: URL): HttpProxy | undefined;
}

type Source = Pick<KubernetesOptions, 'kubeconfig' | 'context'>;

/** One API server, with the credentials for it. */
export interface Cluster {
  readonly server: string;
  /** The context's namespace, if it has one. */
  readonly namespace: string | undefined;
  /** Sends one request, once. It throws a classified `ProviderError` unless a whole reply arrives. */
  send(request: ApiRequest): Promise<HttpReply>;
  /** For a request that `send` cannot make. Ask for each, since credentials expire. */
  route(): Promise<Route>;
}

function badConfig(problem: string): CloseoutError {
  return new CloseoutError('bad-request', `Cannot use the kubeconfig: ${problem}.`);
}

function load({ kubeconfig, context }: Source): KubeConfig {
  if (typeof kubeconfig === 'object') {
    if (context !== undefined) throw badConfig('"context" is for a file; call setCurrentContext on a loaded one');
    return kubeconfig;
  }
  const config = new KubeConfig();
  try {
    if (kubeconfig === undefined) config.loadFromDefault();
    else config.loadFromFile(kubeconfig);
  } catch (error) {
    // A YAML error quotes the lines around it, and those can hold a token.
    const { code, message } = error as NodeJS.ErrnoException;
    throw badConfig(code ? message : `${kubeconfig ?? 'the default one'} is not valid; try "kubectl config view"`);
  }
  // The library makes this context up, for localhost:8080, when it finds nothing.
  if (kubeconfig === undefined && config.getCurrentContext() === 'loaded-context') {
    throw badConfig('none was found; set KUBECONFIG, or pass "kubeconfig"');
  }
  if (context !== undefined) config.setCurrentContext(context);
  return config;
}

/**
 * Only credentials come from the client library. Its generated calls know no custom kinds, take no abort signal and
 * put whole bodies in their errors. `fetch` cannot take a client certificate.
 */
export function clusterOf(options: Source): Cluster {
  const config = load(options);
  const context = config.getCurrentContext();
  const cluster = config.getCurrentCluster();
  if (!cluster) throw badConfig(`it has no cluster for the context "${context ?? ''}"`);
  const server = baseUrlSchema.safeParse(cluster.server);
  if (!server.success) throw badConfig(`the server ${server.error.issues[0]?.message}`);
  if (server.data.startsWith('http:') && !cluster.skipTLSVerify) {
    throw badConfig('a server without TLS needs "insecure-skip-tls-verify: true"');
  }

  async function route(): Promise<Route> {
    // The scope names this server, so another's credentials must not go to it.
    if (config.getCurrentContext() !== context) {
      throw new ProviderError('refused', `The kubeconfig has left the context "${context}". Give each its own.`);
    }
    const applied: RequestOptions = { headers: {} };
    try {
      await config.applyToHTTPSOptions(applied);
    } catch (cause) {
      // A credential plugin's output may hold a secret, so only the cause carries it.
      const message = `The credentials of the context "${context}" could not be loaded. Try "kubectl auth whoami".`;
      throw new ProviderError('try-later', message, { cause });
    }
    return { credentials: applied, proxyFor: cluster?.proxyUrl ? () => undefined : proxyFor };
  }

  return {
    server: server.data,
    // In a Pod the namespace is read from a file, which may end in a newline.
    namespace: config.getContextObject(context)?.namespace?.trim() || undefined,
    send: async (request) => exchange(server.data, request, await route()),
    route,
  };
}

async function exchange(server: string, request: ApiRequest, route: Route): Promise<HttpReply> {
  const { credentials } = route;
  const { method, path, query, accept = 'application/json', body, signal } = request;
  const url = new URL(server + path);
  url.search = new URLSearchParams(query).toString();
  const payload = body && JSON.stringify(body);
  const headers = { ...credentials.headers, ...(body && { 'content-type': 'application/json' }), accept };
  try {
    const proxy = route.proxyFor(url);
    const reply = await requestWhole(url, { ...credentials, method, headers, signal, proxy, body: payload });
    const { status } = reply;
    return {
      summary: `${method} ${path} gave ${status}`,
      method,
      status,
      headers: reply.headers,
      json: jsonOf(reply.text),
    };
  } catch (error) {
    const failure = transportFailure(`${method} ${server}${path}`, error);
    if (failure.kind !== 'refused' || (error instanceof ProxyError && error.isRefusal)) throw failure;
    const through = error instanceof ProxyError ? ', or of the proxy before it,' : '';
    const advice = 'Check "certificate-authority" and "tls-server-name" in the kubeconfig.';
    throw new ProviderError('refused', `The certificate of ${server}${through} is not trusted. ${advice}`, {
      cause: error,
    });
  }
}
