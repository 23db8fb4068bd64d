import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { type HttpRequest, jsonOf, open, send } from '../http.js';
import type { RunResult } from '../kit/calls.js';
import type { Endpoint } from '../rented/endpoints.js';
import { formOf } from '../rented/multipart.js';
import { succeeded } from './api.js';
import { ENVD_PORT } from './settings.js';

// envd is the daemon in each sandbox. Its commands speak the Connect protocol, and its files plain HTTP.

/** A frame begins with a byte of flags, and four for its length. */
const HEAD_BYTES = 5;

const message = z.object({
  event: z
    .object({
      data: z.object({ stdout: z.string().optional(), stderr: z.string().optional() }).optional(),
      // The JSON of a protocol buffer leaves a zero out.
      end: z.object({ exitCode: z.int().default(0) }).optional(),
    })
    .optional(),
  error: z.object({ code: z.string(), message: z.string().default('') }).optional(),
});

function frameOf(value: object): Buffer<ArrayBuffer> {
  const frame = Buffer.concat([Buffer.alloc(HEAD_BYTES), Buffer.from(JSON.stringify(value))]);
  frame.writeUInt32BE(frame.length - HEAD_BYTES, 1);
  return frame;
}

/** The messages of a stream, as far as they are whole. */
function* messagesIn(stream: Buffer): Generator<z.infer<typeof message>> {
  for (let at = 0; at + HEAD_BYTES <= stream.length; ) {
    const end = at + HEAD_BYTES + stream.readUInt32BE(at + 1);
    const { data } = message.safeParse(jsonOf(stream.toString('utf8', at + HEAD_BYTES, end)));
    if (data === undefined) return;
    yield data;
    at = end;
  }
}

/** One sandbox's daemon, for the length of one call. It acts as root. */
export class Envd {
  readonly #id: string;
  readonly #endpoint: Pick<Endpoint, 'url' | 'token'>;
  readonly #signal: AbortSignal;

  constructor(id: string, endpoint: Pick<Endpoint, 'url' | 'token'>, signal: AbortSignal) {
    this.#id = id;
    this.#endpoint = endpoint;
    this.#signal = signal;
  }

  #request(method: HttpRequest['method'], path: string, { headers, body }: Partial<HttpRequest> = {}): HttpRequest {
    const { url, token } = this.#endpoint;
    const routing = { 'e2b-sandbox-id': this.#id, 'e2b-sandbox-port': `${ENVD_PORT}` };
    const rest = { token, tokenHeader: 'x-access-token', signal: this.#signal };
    return { method, url: new URL(url + path), headers: { ...routing, ...headers }, body, ...rest };
  }

  /** It sends no `Connect-Timeout-Ms`, at which the daemon would kill the command. */
  async run([cmd, ...args]: readonly string[]): Promise<RunResult> {
    const headers = {
      'content-type': 'application/connect+json',
      'connect-protocol-version': '1',
      authorization: `Basic ${btoa('root:')}`,
    };
    const body = frameOf({ process: { cmd, args, cwd: '/' }, stdin: false });
    const reply = succeeded(await open(this.#request('POST', '/process.Process/Start', { headers, body })));
    const messages = [...messagesIn(await buffer(reply.bytes))];
    const end = messages.find(({ event }) => event?.end)?.event?.end;
    if (end === undefined) {
      const error = messages.at(-1)?.error;
      const why = error ? ` (${error.code}: ${error.message})` : '';
      throw new ProviderError('unknown', `E2B did not say how a command ended${why}.`, { resourceOnly: true });
    }
    const bytesOf = (stream: 'stdout' | 'stderr'): Buffer =>
      Buffer.concat(messages.map(({ event }) => Buffer.from(event?.data?.[stream] ?? '', 'base64')));
    return { exitCode: end.exitCode < 0 ? null : end.exitCode, stdout: bytesOf('stdout'), stderr: bytesOf('stderr') };
  }

  /** A form, since the daemon of an older template takes no raw bytes. */
  async write(path: string, bytes: Uint8Array): Promise<void> {
    const form = formOf({ disposition: 'name="file"; filename="file"', type: 'application/octet-stream', bytes });
    succeeded(await send(this.#request('POST', fileRoute(path), form)));
  }

  async read(path: string): Promise<AsyncIterable<Uint8Array>> {
    return succeeded(await open(this.#request('GET', fileRoute(path)))).bytes;
  }

  /** True only if the daemon itself answers. That needs no token. */
  async isUp(): Promise<boolean> {
    const reply = await send(this.#request('GET', '/health')).catch(() => undefined);
    return reply?.status === 204;
  }
}

const fileRoute = (path: string): string => `/files?${new URLSearchParams({ path, username: 'root' })}`;
