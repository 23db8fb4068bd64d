import { once } from 'node:events';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import { KubeConfig } from '@kubernetes/client-node';
import { CloseoutError, ProviderError } from '../../events/errors.js';
import { baseUrlSchema, type HttpReply, transportFailure } from '../http.js';
import type { KubernetesOptions } from './options.js';

export interface ApiRequest {
  readonly method: 'GET' | 'POST' | 'DELETE';
  readonly path: string;
  readonly query?: Readonly<Record<string, string>>;
  readonly accept?: string;
  readonly body?: object;
  readonly signal: AbortSignal;
}

/** One API server, with the credentials for it. */
export interface Cluster {
  readonly server: string;
  /** The context's namespace, if it has one. */
  readonly namespace: string | undefined;
  /** Sends one request, once. It throws a classified `ProviderError` unless a whole reply arrives. */
  send(request: ApiRequest): Promise<HttpReply>;
}

function badConfig(problem: string): CloseoutError {
  return new CloseoutError('bad-request', `kubernetesObject cannot use the kubeconfig: ${problem}.`);
}

function load({ kubeconfig, context }: KubernetesOptions): KubeConfig {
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
export function clusterOf(options: KubernetesOptions): Cluster {
  const config = load(options);
  const context = config.getCurrentContext();
  const cluster = config.getCurrentCluster();
  if (!cluster) throw badConfig(`it has no cluster for the context "${context ?? ''}"`);
  const server = baseUrlSchema.safeParse(cluster.server);
  if (!server.success) throw badConfig(`the server ${server.error.issues[0]?.message}`);
  if (server.data.startsWith('http:') && !cluster.skipTLSVerify) {
    throw badConfig('a server without TLS needs "insecure-skip-tls-verify: true"');
  }

  async function credentials(): Promise<RequestOptions> {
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
    return applied;
  }

  return {
    server: server.data,
    // In a Pod the namespace is read from a file, which may end in a newline.
    namespace: config.getContextObject(context)?.namespace?.trim() || undefined,
    send: async (request) => exchange(server.data, request, await credentials()),
  };
}

async function exchange(server: string, request: ApiRequest, credentials: RequestOptions): Promise<HttpReply> {
  const { method, path, query, accept = 'application/json', body, signal } = request;
  const url = new URL(server + path);
  url.search = new URLSearchParams(query).toString();
  const payload = body ? JSON.stringify(body) : '';
  // Node states no length for a DELETE by itself, and the server would then see no preconditions.
  const content = body && { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) };
  const headers = { ...credentials.headers, ...content, accept, 'user-agent': 'closeout' };
  try {
    const outgoing = (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, {
      ...credentials,
      method,
      headers,
      signal,
    });
    // An error after the headers also ends the body, and is thrown from there.
    outgoing.on('error', () => {}).end(payload);
    const [response] = (await once(outgoing, 'response')) as [IncomingMessage];
    const status = response.statusCode ?? 0;
    const pairs = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
    const json = jsonOf(await text(response));
    return { summary: `${method} ${path} gave ${status}`, method, status, headers: new Headers(pairs), json };
  } catch (error) {
    const failure = transportFailure(`${method} ${server}${path}`, error);
    if (failure.kind !== 'refused') throw failure;
    const advice = 'Check "certificate-authority" and "tls-server-name" in the kubeconfig.';
    throw new ProviderError('refused', `The certificate of ${server} is not trusted. ${advice}`, { cause: error });
  }
}

function jsonOf(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}
