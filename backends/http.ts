import type { IncomingMessage } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { CloseoutError, type FailureKind, ProviderError } from '../events/errors.js';
import type { Json } from '../events/resource.js';
import { ProxyError, proxyFor } from '../net/proxy.js';
import { type Outgoing, sendRequest } from '../net/request.js';
import { messageOf } from '../util/message-of.js';

const MAX_REDIRECTS = 3;

/** A bearer token, or a function that gives the current one. The function is called for each request. */
export type Token = string | (() => string | Promise<string>);

export interface HttpRequest {
  readonly method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  readonly url: URL;
  /** Null for a request that needs none, such as a sign-in. */
  readonly token: Token | null;
  /** The header that carries the token as it is. By default it is sent as a bearer's `authorization`. */
  readonly tokenHeader?: string;
  readonly headers?: Readonly<Record<string, string>>;
  /** Bytes are sent as they are, and anything else as JSON. */
  readonly body?: Json | Uint8Array<ArrayBuffer>;
  readonly signal: AbortSignal;
}

/** A whole reply, of any status. */
export interface HttpReply {
  /** The method, path and status, to begin an error with. */
  readonly summary: string;
  readonly method: HttpRequest['method'];
  readonly status: number;
  readonly headers: Headers;
  /** The parsed body, or undefined if it is not JSON. That of a failure never echoes the token. */
  readonly json: unknown;
}

/** A reply whose beginning has arrived. Below status 300 it has bytes, which must be read, and otherwise `json`. */
export interface OpenReply extends HttpReply {
  /** Throws a classified `ProviderError` if the connection breaks. */
  readonly bytes: AsyncIterable<Uint8Array>;
}

/** Sends one request, once. It throws a classified `ProviderError` unless a whole reply arrives. */
export async function send(request: HttpRequest): Promise<HttpReply> {
  const { bytes, ...reply } = await open(request);
  return reply.status < 300 ? { ...reply, json: jsonOf(await readText(bytes)) } : reply;
}

/** Sends one request, once, for an answer that is large or is not JSON. */
export async function open(request: HttpRequest): Promise<OpenReply> {
  const { method, signal, tokenHeader } = request;
  const what = `${method} ${request.url.pathname}`;
  const token = request.token === null ? null : await resolveToken(request.token);
  const given = request.body;
  const isJson = given !== undefined && !(given instanceof Uint8Array);
  const body = isJson ? Buffer.from(JSON.stringify(given)) : given;
  const headers = {
    ...(body && { 'content-type': isJson ? 'application/json' : 'application/octet-stream' }),
    ...request.headers,
    ...(token && (tokenHeader === undefined ? { authorization: `Bearer ${token}` } : { [tokenHeader]: token })),
  };
  let url = request.url;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const fail = (error: unknown): never => {
      throw transportFailure(`${method} ${url.origin}${url.pathname}`, error);
    };
    const response = await begin(url, { method, headers, body, signal }).catch(fail);
    const { status } = response;
    const bytes = failingAs(response.bytes, fail);
    const reply = { summary: `${what} gave ${status}`, method, status, headers: response.headers, bytes };
    if (status < 300) return { ...reply, json: undefined };
    const text = await readText(bytes);
    const json = jsonOf(token === null ? text : text.replaceAll(token, '[token]'));
    const location = response.headers.get('location');
    // Only 307 and 308 promise that a write was not carried out, so no other redirect repeats one.
    const moved = status === 307 || status === 308 || (method === 'GET' && (status === 301 || status === 302));
    if (!moved || location === null) return { ...reply, json };
    url = new URL(location, url);
    if (url.origin !== request.url.origin) {
      throw new ProviderError('refused', `${what} was redirected to ${url.origin}. Check the base URL.`);
    }
  }
  throw new ProviderError('refused', `${what} was redirected more than ${MAX_REDIRECTS} times. Check the base URL.`);
}

async function* failingAs(bytes: RawReply['bytes'], fail: (error: unknown) => never): AsyncIterable<Uint8Array> {
  try {
    yield* bytes;
  } catch (error) {
    fail(error);
  }
}

/** An answer, as it arrives. */
interface RawReply {
  readonly status: number;
  readonly headers: Headers;
  readonly bytes: AsyncIterable<Uint8Array> | readonly Uint8Array[];
}

type Fetch = Pick<HttpRequest, 'method' | 'headers' | 'signal'> & {
  readonly body: Uint8Array<ArrayBuffer> | undefined;
};

/** `fetch` takes no proxy. It serves every other request, so that a program's own global dispatcher applies to them. */
async function begin(url: URL, request: Fetch): Promise<RawReply> {
  const proxy = proxyFor(url);
  if (proxy) return beginWithNode(url, { ...request, proxy });
  const { status, headers, body } = await fetch(url, { ...request, redirect: 'manual' });
  return { status, headers, bytes: body ?? [] };
}

type NodeRequest = Outgoing & { readonly body?: string | Uint8Array };

async function beginWithNode(url: URL, request: NodeRequest): Promise<RawReply & { readonly bytes: IncomingMessage }> {
  // Node states no length for a DELETE by itself, and the server would then see no body.
  const length = request.body && { 'content-length': Buffer.byteLength(request.body) };
  const headers = { 'user-agent': 'closeout', ...request.headers, ...length };
  const response = await sendRequest(url, { ...request, headers });
  const pairs = Object.entries(response.headers).map(([name, value]): [string, string] => [name, String(value)]);
  return { status: response.statusCode ?? 0, headers: new Headers(pairs), bytes: response };
}

/** Sends one request with Node's own client, which takes a proxy and a client certificate. */
export async function requestWhole(
  url: URL,
  request: NodeRequest,
): Promise<Omit<RawReply, 'bytes'> & { readonly text: string }> {
  const { bytes, ...reply } = await beginWithNode(url, request);
  return { ...reply, text: await readText(bytes) };
}

/** Classifies what a request threw. Only a connection that was never made shows that nothing happened. */
export function transportFailure(what: string, error: unknown): ProviderError {
  const cause = error instanceof Error && error.cause !== undefined ? error.cause : error;
  // A name with several addresses fails once for each.
  const failures: NodeJS.ErrnoException[] = cause instanceof AggregateError ? cause.errors : [Object(cause)];
  const code = String(failures[0]?.code);
  const text = messageOf(failures[0]);
  const neverConnected = (failure: NodeJS.ErrnoException): boolean =>
    failure.syscall === 'connect' || failure.syscall === 'getaddrinfo' || failure.code === 'UND_ERR_CONNECT_TIMEOUT';
  if (/CERT|UNABLE_TO_VERIFY_LEAF/.test(code)) {
    const advice = 'For a private certificate authority, set NODE_EXTRA_CA_CERTS.';
    const reason = error instanceof ProxyError ? error.message : text;
    return new ProviderError('refused', `${what} met a certificate that is not trusted: ${reason}. ${advice}`);
  }
  if (error instanceof ProxyError) {
    return new ProviderError(error.isRefusal ? 'refused' : 'try-later', `${what} was not sent: ${error.message}.`);
  }
  if (failures.every(neverConnected)) return new ProviderError('try-later', `${what} could not connect: ${text}`);
  return new ProviderError('unknown', `${what} got no whole answer: ${text}`);
}

/**
 * What an HTTP error status proves about a call. `isReadOnly` says that the call cannot have changed anything. An
 * adapter first deals with the statuses to which its own API gives another meaning.
 */
export function failureKindOf(status: number, { isReadOnly }: { readonly isReadOnly: boolean }): FailureKind {
  if (status === 408 || status === 429) return 'try-later';
  if (status >= 400 && status < 500) return 'refused';
  // A gateway can answer 502, 503 or 504 for a write that the service behind it carries out.
  return status >= 500 && isReadOnly ? 'try-later' : 'unknown';
}

/** The error for a failed reply, classified by its status, with the wait that the server asked for. */
export function statusFailure({ status, method, headers }: HttpReply, message: string): ProviderError {
  const kind = failureKindOf(status, { isReadOnly: method === 'GET' });
  return new ProviderError(kind, message, kind === 'refused' ? {} : { retryAfterMs: retryAfterMs(headers) });
}

/** Reads `Retry-After`, which is seconds or a date. */
export function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get('retry-after') ?? '';
  return /^\d+$/.test(value) ? Number(value) * 1000 : untilMs(Date.parse(value), headers);
}

/** The time left until a moment on the server's clock. It goes by the reply's `Date`, since clocks differ. */
export function untilMs(epochMs: number, headers: Headers): number | undefined {
  const nowMs = Date.parse(headers.get('date') ?? '') || Date.now();
  return Number.isFinite(epochMs) ? Math.max(0, epochMs - nowMs) : undefined;
}

/** Checks a reply's body. One of the wrong shape says nothing of what happened, and is never quoted. */
export function parseReply<Schema extends z.ZodType>(reply: HttpReply, schema: Schema): z.output<Schema> {
  const result = schema.safeParse(reply.json);
  if (result.success) return result.data;
  const where = toDotPath(result.error.issues[0]?.path ?? []) || 'the top';
  throw new ProviderError('unknown', `${reply.summary}, with a body of an unexpected shape at ${where}.`);
}

/** Checks an adapter's options or a request's params. The error names each wrong field, and quotes no value. */
export function parseSettings<Schema extends z.ZodType>(
  what: string,
  schema: Schema,
  value: unknown,
): z.output<Schema> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const faults = result.error.issues.map((issue) => `${toDotPath(issue.path)} ${issue.message}`.trim());
  throw new CloseoutError('bad-request', `Bad ${what}: ${faults.join('; ')}.`);
}

export const tokenSchema = z.custom<Token>(
  (token) => typeof token === 'function' || (typeof token === 'string' && token.trim() !== ''),
  'must be a token, or a function that gives one (is its environment variable set?)',
);

/** An API's root, without its last slash. It becomes part of a logged scope, so it may hold no credentials. */
export const baseUrlSchema = z
  .url({ protocol: /^https?$/, abort: true, error: 'must be an http or https URL' })
  .transform((text) => new URL(text))
  .refine((url) => url.href === url.origin + url.pathname, 'must have no user, password, query or fragment')
  .transform((url) => url.href.replace(/\/$/, ''));

export async function resolveToken(token: Token): Promise<string> {
  let value: unknown;
  try {
    value = typeof token === 'function' ? await token() : token;
  } catch (error) {
    // Its message may quote the credentials that it was working with, so only the cause carries it.
    throw new ProviderError('try-later', 'The token function threw, so nothing was sent.', { cause: error });
  }
  // `fetch` would quote a header value that it cannot send.
  if (typeof value === 'string' && /^[\x21-\x7e]+$/.test(value.trim())) return value.trim();
  throw new ProviderError('refused', 'The token is empty, or has characters that no token has. Check its source.');
}

/** The parsed text, or undefined if it is not JSON. */
export function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
