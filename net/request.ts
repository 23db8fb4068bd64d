import { type ClientRequest, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { isIP } from 'node:net';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../util/message-of.js';
import { type HttpProxy, ProxyError } from './proxy.js';

/** Node's options for a request, and more. `timeout` is how long nothing may move, while the answer is read too. */
export interface Outgoing extends RequestOptions {
  readonly proxy: HttpProxy | undefined;
  /** A stream is given as a function, so that none is opened for a request that is never made. */
  readonly body?: string | Uint8Array | (() => Readable);
}

/** Sends one request, once, and resolves when the server's answer begins. Over plain HTTP that can be a proxy's, bar a 407. */
export async function sendRequest(url: URL, { proxy, body, ...options }: Outgoing): Promise<IncomingMessage> {
  const isSecure = url.protocol === 'https:';
  const open = isSecure ? tunnelled : forwarded;
  const request = proxy ? await open(url, options, proxy) : requestTo(url, options);
  return new Promise((resolve, reject) => {
    let isConnected = false;
    function fail(cause: unknown): void {
      const isUnsent = proxy !== undefined && !isConnected;
      reject(
        isUnsent ? new ProxyError(`no connection through ${proxy.name}: ${messageOf(cause)}`, false, { cause }) : cause,
      );
    }
    if (proxy) {
      request.once('socket', (socket) =>
        socket.once(isSecure ? 'secureConnect' : 'connect', () => (isConnected = true)),
      );
      request.once('proxyConnect', ({ statusCode }: { statusCode: number }) => {
        if (statusCode !== 200) reject(refusalBy(proxy, statusCode));
      });
    }
    request.on('response', (response) => {
      if (!proxy || (isConnected && response.statusCode !== 407)) return resolve(response);
      reject(refusalBy(proxy, response.statusCode ?? 0));
      request.destroy();
    });
    // An error after the answer has begun also ends its body, and is thrown from there.
    request.on('error', fail);
    request.on('timeout', () => request.destroy(new Error(`nothing moved for ${options.timeout} ms`)));
    if (typeof body === 'function') pipeline(body(), request).catch(fail);
    else request.end(body);
  });
}

function requestTo(url: URL, options: RequestOptions): ClientRequest {
  return (url.protocol === 'https:' ? httpsRequest : httpRequest)(url, options);
}

/** TLS runs from here to the server, inside a CONNECT tunnel. */
async function tunnelled(url: URL, options: RequestOptions, proxy: HttpProxy): Promise<ClientRequest> {
  const { HttpsProxyAgent } = await import('https-proxy-agent');
  // A request's signal and timeout do not reach a tunnel that is still being made.
  const { signal, timeout } = options;
  return requestTo(url, {
    ...options,
    agent: new HttpsProxyAgent(proxy.url, { headers: proxy.headers, signal, timeout }),
  });
}

/** Plain HTTP is handed to the proxy under its whole URL, since most proxies make tunnels only to port 443. */
function forwarded(
  url: URL,
  { method, headers, auth, signal, timeout }: RequestOptions,
  proxy: HttpProxy,
): ClientRequest {
  const { hostname } = proxy.url;
  return requestTo(proxy.url, {
    ...{ method, auth, signal, timeout },
    path: url.href,
    headers: { ...headers, ...proxy.headers, host: url.host },
    // Node would check an HTTPS proxy's certificate against the Host header.
    servername: isIP(hostname.replace(/[[\]]/g, '')) ? '' : hostname,
    agent: false,
  });
}

function refusalBy(proxy: HttpProxy, status: number): ProxyError {
  const isRefusal = status < 500 && status !== 408 && status !== 429;
  // Tinyproxy answers a wrong password with 401.
  const isLogin = status === 407 || status === 401;
  const advice = isLogin ? 'Check the user and password in its URL' : 'If the server is not behind it, set NO_PROXY';
  return new ProxyError(`${proxy.name} answered ${status}. ${advice}`, isRefusal);
}
