import type { IncomingMessage } from 'node:http';
import { addAbortSignal, type Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { type ClientOptions, createWebSocketStream, WebSocket } from 'ws';
import * as z from 'zod';
import { ProviderError } from '../../../events/errors.js';
import { jsonOf, transportFailure } from '../../http.js';
import type { Cluster } from '../cluster.js';
import { failureOf } from '../status.js';

/** Version 5 only adds the closing of stdin, which nothing here needs. */
const PROTOCOLS = ['v5.channel.k8s.io', 'v4.channel.k8s.io'];
/** The first byte of each message. */
const CHANNEL = { stdin: 0, stdout: 1, stderr: 2, status: 3 };
const FRAME_BYTES = 2 ** 15;
const KEEP_ALIVE_MS = 15_000;
const MAX_STDERR_BYTES = 2 ** 16;

const statusSchema = z.object({
  status: z.enum(['Success', 'Failure']),
  message: z.string().optional(),
  details: z
    .object({ causes: z.array(z.object({ reason: z.string(), message: z.string() }).partial()) })
    .partial()
    .optional(),
});

export interface Ending {
  readonly exitCode: number;
  readonly stderr: Buffer;
}

export interface ExecRequest {
  /** The Pod's own path in the API. */
  readonly path: string;
  readonly container: string;
  readonly argv: readonly string[];
  /** Called once the command has a connection. The input never ends, so the command must know how much to read. */
  readonly input?: (write: (bytes: Uint8Array) => void) => void;
  readonly signal: AbortSignal;
}

const unknown = (message: string): ProviderError => new ProviderError('unknown', message, { resourceOnly: true });

async function rejection(what: string, response: IncomingMessage): Promise<ProviderError> {
  const { statusCode: status = 0, headers } = response;
  const failure = failureOf({
    summary: `${what} gave ${status}`,
    // It is sent as a GET, but is no read.
    method: 'POST',
    status,
    headers: new Headers({ 'retry-after': headers['retry-after'] ?? '' }),
    json: jsonOf(await text(response).catch(() => '')),
  });
  // The server gives these for a Pod that is gone or has no node, and for a container that it does not find.
  return status === 400 || status === 404 || status === 500 ? unknown(failure.message) : failure;
}

/** The client library's own `Exec` takes no signal, ignores the environment's proxy and never slows a fast sender. */
async function connect(cluster: Cluster, { path, container, argv, input, signal }: ExecRequest): Promise<Duplex> {
  const what = `exec in ${path}`;
  const url = new URL(`${cluster.server}${path}/exec`);
  url.search = `${new URLSearchParams({ container, stdin: `${input !== undefined}`, stdout: 'true', stderr: 'true' })}`;
  for (const word of argv) url.searchParams.append('command', word);
  const { credentials, proxyFor } = await cluster.route();
  const proxy = proxyFor(url);
  const agent = proxy ? new HttpsProxyAgent(proxy.url, { headers: proxy.headers, signal }) : credentials.agent;
  const socket = new WebSocket(url, PROTOCOLS, { ...credentials, agent, perMessageDeflate: false } as ClientOptions);
  const stream = addAbortSignal(signal, createWebSocketStream(socket, { readableObjectMode: true }));
  return new Promise<Duplex>((resolve, reject) => {
    // A command can wait in silence, and a link that has died meanwhile must not hold the call until its time limit.
    socket.once('upgrade', (response) => response.socket.setKeepAlive(true, KEEP_ALIVE_MS));
    socket.once('open', () => resolve(stream));
    socket.once('unexpected-response', (_request, response) => rejection(what, response).then(reject, reject));
    stream.on('error', (error) => reject(transportFailure(what, error)));
  }).catch((error: unknown) => {
    stream.destroy();
    throw error;
  });
}

function exitCodeOf({ status, message, details }: z.output<typeof statusSchema>): number {
  if (status === 'Success') return 0;
  const code = details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message ?? '';
  if (/^\d+$/.test(code)) return Number(code);
  throw unknown(`The Pod could not run a command: ${message}`);
}

/** Runs a command in a container. It yields the stdout, and returns only if the server has said how the command ended. */
export async function* exec(cluster: Cluster, request: ExecRequest): AsyncGenerator<Buffer, Ending> {
  const stream = await connect(cluster, request);
  request.input?.((bytes) => {
    for (let at = 0; at < bytes.length; at += FRAME_BYTES) {
      stream.write(Buffer.concat([Buffer.of(CHANNEL.stdin), bytes.subarray(at, at + FRAME_BYTES)]));
    }
  });
  let stderr = Buffer.alloc(0);
  let status = '';
  for await (const message of stream as AsyncIterable<Buffer>) {
    const [channel, bytes] = [message[0], message.subarray(1)];
    if (bytes.length === 0) continue;
    if (channel === CHANNEL.stdout) yield bytes;
    if (channel === CHANNEL.stderr) stderr = Buffer.concat([stderr, bytes]).subarray(-MAX_STDERR_BYTES);
    if (channel !== CHANNEL.status) continue;
    status += bytes;
    const ending = statusSchema.safeParse(jsonOf(status)).data;
    if (ending) return { exitCode: exitCodeOf(ending), stderr };
  }
  throw unknown('The connection to the Pod closed before its command had ended.');
}
