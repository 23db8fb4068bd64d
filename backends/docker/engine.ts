import { type ClientRequest, type IncomingMessage, request as plainRequest } from 'node:http';
import { request as secureRequest } from 'node:https';
import type { Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import * as z from 'zod';
import { type FailureKind, ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { failureKindOf } from '../http.js';
import type { Endpoint } from './endpoint.js';

/** Docker and Podman agree from 1.40 to 1.44. Docker 29 takes nothing older than 1.44, and Podman 4 nothing newer. */
const MINOR_VERSIONS = { oldest: 40, newest: 44 };

export interface Call {
  readonly signal: AbortSignal;
  readonly query?: Readonly<Record<string, string | number | boolean>>;
  readonly json?: unknown;
  readonly tar?: AsyncIterable<Uint8Array>;
  readonly headers?: Readonly<Record<string, string>>;
  /** Error statuses that the caller reads itself. */
  readonly accept?: readonly number[];
  /** Called with the socket, for a call that must not keep the process alive. */
  onSocket?(socket: Socket): void;
}

/** What a ping tells of an engine. */
export interface Dialect {
  /** The API version that both sides speak is 1.`minor`. */
  readonly minor: number;
  readonly isPodman: boolean;
}

/** An answer with an error status. */
export class EngineError extends ProviderError {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(kindOf(status), message, { resourceOnly: status === 409 });
  }
}

function kindOf(status: number): FailureKind {
  // The engine answers 409 while a container is busy, such as with its own removal.
  if (status === 409) return 'try-later';
  // One call to the host makes many requests. A request that times out or fails on the server may follow a write of
  // the same call, so it never proves that nothing happened, even if it is a GET.
  return status === 408 ? 'unknown' : failureKindOf(status, { isReadOnly: false });
}

/** The Docker Engine API. It never retries, and each call has its own connection. */
export class Engine {
  #dialect: Dialect | undefined;

  constructor(readonly endpoint: Endpoint) {}

  /** Checks that an engine answers, and agrees on a version with it. */
  async ping(signal: AbortSignal): Promise<Dialect> {
    const response = await this.#send('GET', '/_ping', { signal });
    response.destroy();
    const minor = Number(String(response.headers['api-version']).split('.')[1]);
    if (!(minor >= MINOR_VERSIONS.oldest) || response.headers.ostype === 'windows') {
      throw new ProviderError('refused', `${this.endpoint.scope} is not a Linux engine with Docker API 1.40 or later.`);
    }
    const isPodman = 'libpod-api-version' in response.headers;
    this.#dialect = { minor: Math.min(minor, MINOR_VERSIONS.newest), isPodman };
    return this.#dialect;
  }

  async dialect(signal: AbortSignal): Promise<Dialect> {
    return this.#dialect ?? this.ping(signal);
  }

  /** The caller reads the body to its end, or destroys it. A body that is cut short throws. */
  async open(method: string, path: string, call: Call): Promise<IncomingMessage> {
    return this.#send(method, `/v1.${(await this.dialect(call.signal)).minor}${path}`, call);
  }

  /** For a call whose status is its whole answer. */
  async status(method: string, path: string, call: Call): Promise<number | undefined> {
    const response = await this.open(method, path, call);
    await text(response);
    return response.statusCode;
  }

  async json<T>(method: string, path: string, schema: z.ZodType<T>, call: Call): Promise<T> {
    const response = await this.open(method, path, call);
    try {
      return schema.parse(JSON.parse(await text(response)));
    } catch (cause) {
      const why = cause instanceof z.ZodError ? z.prettifyError(cause) : messageOf(cause);
      throw new ProviderError('unknown', `Cannot read the engine's answer to ${method} ${path}: ${why}`, { cause });
    }
  }

  async #send(method: string, path: string, call: Call): Promise<IncomingMessage> {
    const query = new URLSearchParams(Object.entries(call.query ?? {}).map(([name, value]) => [name, String(value)]));
    const request = (this.endpoint.secure ? secureRequest : plainRequest)({
      ...this.endpoint.connection(),
      method,
      path: query.size > 0 ? `${path}?${query}` : path,
      // Told to close, the engine can answer and hang up before the end of an upload is written.
      headers: {
        'content-type': call.tar ? 'application/x-tar' : 'application/json',
        ...(call.tar && { connection: 'keep-alive' }),
        ...call.headers,
      },
      agent: false,
      signal: call.signal,
    });
    const response = await this.#exchange(request, call);
    const status = response.statusCode ?? 0;
    if (status < 300 || status === 304 || call.accept?.includes(status)) return response;
    throw new EngineError(status, `The engine answered ${status}: ${await errorMessageOf(response)}`);
  }

  #exchange(request: ClientRequest, call: Call): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      let connected = false;
      request.on('socket', (socket) => {
        socket.once(this.endpoint.secure ? 'secureConnect' : 'connect', () => {
          connected = true;
        });
        call.onSocket?.(socket);
      });
      request.on('response', resolve);
      request.on('upgrade', (response, socket, head) => {
        socket.unshift(head);
        resolve(response);
      });
      request.on('error', (cause) => {
        const what = connected ? 'The connection broke to' : 'Cannot reach';
        const message = `${what} the engine at ${this.endpoint.scope}: ${cause.message}`;
        reject(new ProviderError(connected ? 'unknown' : 'try-later', message, { cause }));
      });
      if (call.tar) pipeline(call.tar, request).catch(reject);
      else request.end(call.json === undefined ? undefined : JSON.stringify(call.json));
    });
  }
}

async function errorMessageOf(response: IncomingMessage): Promise<string> {
  const body = await text(response).catch(() => '');
  try {
    return z.object({ message: z.string() }).parse(JSON.parse(body)).message;
  } catch {
    return body.trim().slice(0, 500) || (response.statusMessage ?? '');
  }
}

/** Turns a 404 into null. What that means is for the caller to find out. */
export function orNull<T>(answer: Promise<T>): Promise<T | null> {
  return answer.catch((error: unknown) => {
    if (error instanceof EngineError && error.status === 404) return null;
    throw error;
  });
}

/** To a task's function, `refused` means its own mistake. So what the engine refuses is thrown on as `unknown`. */
export function asEngineFailure(cause: unknown): never {
  if (cause instanceof ProviderError && cause.kind === 'refused')
    throw new ProviderError('unknown', cause.message, { cause });
  throw cause;
}
