import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { TestEngine } from './engine.js';

/** One call that a fault has caught. */
export interface Caught {
  readonly incoming: IncomingMessage;
  readonly outgoing: ServerResponse;
  /** Sends the call on to the engine, and gives its whole answer. */
  forward(body?: Buffer): Promise<{ status: number; body: Buffer }>;
}

export type Fault = (call: Caught) => unknown;

export const dropAnswer: Fault = async ({ forward, outgoing }) => {
  await forward();
  outgoing.destroy();
};

export const dropRequest: Fault = ({ outgoing }) => outgoing.destroy();

export const answer =
  (status: number, message = 'said by the proxy'): Fault =>
  ({ outgoing }) =>
    outgoing.writeHead(status).end(JSON.stringify({ message }));

/** Passes on the start of the body. Then the connection breaks or, with `cleanly`, the body just ends. */
export const cutBody =
  (keep: (length: number) => number, { cleanly = false } = {}): Fault =>
  async ({ forward, outgoing }) => {
    const { status, body } = await forward();
    outgoing.writeHead(status).write(body.subarray(0, keep(body.length)), () => {
      if (cleanly) outgoing.end();
      else outgoing.destroy();
    });
  };

/** The caller's connection breaks at once, and the call reaches the engine only when `release` settles. */
export const landLate =
  (release: Promise<unknown>): Fault =>
  async ({ incoming, outgoing, forward }) => {
    const body = await buffer(incoming);
    outgoing.destroy();
    await release;
    await forward(body);
  };

/** A socket in front of the test engine's, with faults for the calls whose `METHOD /path?query` matches. */
export async function startProxy({ socketPath, dir }: TestEngine) {
  const path = join(dir, `${randomUUID().slice(0, 8)}.sock`);
  const calls: string[] = [];
  let rules: { on: RegExp; fault: Fault; times: number }[] = [];

  const server = createServer(async (incoming, outgoing) => {
    const { method, url = '', headers } = incoming;
    const call = `${method} ${decodeURIComponent(url.replace(/^\/v[\d.]+/, ''))}`;
    calls.push(call);
    // Told to close, the engine can answer and hang up before the end of the request is written.
    const open = () =>
      request({ socketPath, method, path: url, headers: { ...headers, connection: 'keep-alive' }, agent: false });
    const rule = rules.find(({ on, times }) => times > 0 && on.test(call));
    if (!rule) {
      const upstream = open().on('response', (response) => {
        outgoing.writeHead(response.statusCode ?? 500, response.headers).flushHeaders();
        pipeline(response, outgoing, () => {});
      });
      upstream.on('error', () => outgoing.destroy());
      outgoing.on('close', () => upstream.destroy());
      incoming.pipe(upstream);
      return;
    }
    rule.times--;
    async function forward(body?: Buffer) {
      const sent = body ?? (await buffer(incoming));
      const [response] = (await once(open().end(sent), 'response')) as [IncomingMessage];
      return { status: response.statusCode ?? 500, body: await buffer(response) };
    }
    await rule.fault({ incoming, outgoing, forward });
  });
  server.on('upgrade', ({ method, url, headers }, socket, body) => {
    const upstream = connect(socketPath);
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`);
    upstream.write(`${method} ${url} HTTP/1.1\r\n${lines.join('')}\r\n`);
    upstream.write(body);
    pipeline(socket, upstream, socket, () => {});
  });
  await once(server.listen(path), 'listening');

  return {
    dockerHost: `unix://${path}`,
    calls,
    on(on: RegExp, fault: Fault, times = 1): void {
      rules.push({ on, fault, times });
    },
    /** Whether every fault has struck as often as it was meant to. */
    isSpent: () => rules.every(({ times }) => times === 0),
    heal(): void {
      rules = [];
    },
    stop(): void {
      server.close().closeAllConnections();
    },
  };
}

export type Proxy = Awaited<ReturnType<typeof startProxy>>;
