import { once } from 'node:events';
import { createServer, request as httpRequest, type IncomingHttpHeaders } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';

export interface Seen {
  readonly method: string;
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** `drop` hangs up before the server has the request, and `lose-answer` after it has answered. A status is answered in its place. */
export type Verdict =
  undefined | false | 'drop' | 'lose-answer' | { status: number; headers?: Record<string, string>; body?: string };
export type Fault = (request: Seen) => Verdict | Promise<Verdict>;

/** Stands on loopback between an adapter and its server. Set `upstream` before the first request. */
export async function startGateway(tls: { ca?: Buffer | string } = {}) {
  const state = { upstream: '', fault: undefined as Fault | undefined, seen: [] as Seen[] };
  const sockets = new Set<Socket>();
  const forward = ({ method, url, headers }: Seen) =>
    (state.upstream.startsWith('https') ? httpsRequest : httpRequest)(state.upstream + url, {
      method,
      headers,
      agent: false,
      ...tls,
    });

  async function judge({ method, url, headers }, body: Buffer) {
    const seen: Seen = { method, url, headers, body };
    state.seen.push(seen);
    return { seen, verdict: await state.fault?.(seen) };
  }

  const server = createServer(async (incoming, outgoing) => {
    const body = await buffer(incoming).catch(() => undefined);
    if (body === undefined) return;
    const { seen, verdict } = await judge(incoming, body);
    if (verdict === 'drop') return outgoing.destroy();
    if (typeof verdict === 'object') return outgoing.writeHead(verdict.status, verdict.headers).end(verdict.body);
    const upstream = forward(seen).on('error', () => outgoing.destroy());
    outgoing.on('close', () => upstream.destroy());
    upstream.end(body).on('response', (response) => {
      if (verdict === 'lose-answer') return response.resume().on('close', () => outgoing.destroy());
      pipeline(response, outgoing.writeHead(response.statusCode ?? 502, response.headers), () => {});
    });
  });

  server.on('upgrade', async (incoming, client: Socket) => {
    client.on('error', () => {});
    const { seen, verdict } = await judge(incoming, Buffer.alloc(0));
    const head = (status: number, headers: object = {}) =>
      [`HTTP/1.1 ${status} -`, ...Object.entries(headers).map((pair) => pair.join(': ')), '', ''].join('\r\n');
    if (verdict === 'drop') return client.destroy();
    if (typeof verdict === 'object') return client.end(head(verdict.status, verdict.headers) + (verdict.body ?? ''));
    const upstream = forward(seen).on('error', () => client.destroy());
    upstream.end().on('response', async (response) => {
      client.end(head(response.statusCode ?? 502) + (await buffer(response)));
    });
    upstream.on('upgrade', (response, socket, first) => {
      client.write(head(101, response.headers));
      pipeline(client, socket, () => {});
      if (verdict === 'lose-answer') return socket.once('data', () => client.destroy());
      client.write(first);
      pipeline(socket, client, () => {});
    });
  });

  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(state, {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** The fault, in the form that `checkHost` takes. */
    disruption: (fault: Fault) => ({
      start: () => void Object.assign(state, { fault }),
      end: () => void Object.assign(state, { fault: undefined }),
    }),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  });
}

export type Gateway = Awaited<ReturnType<typeof startGateway>>;
