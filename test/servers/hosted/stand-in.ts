import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { expect, type TestContext } from 'vitest';
import * as z from 'zod';
import { startGateway } from '../../hosted/gateway.js';
import { type Machine, startMachine } from './machine.js';

export interface Request {
  /** The method and the path, as in `GET /health`. */
  readonly route: string;
  readonly query: Record<string, string>;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** A Buffer is sent as it is, and any other body as JSON. An answer may also be thrown. */
export class Answer {
  constructor(
    readonly status: number,
    readonly body?: unknown,
    readonly headers: Record<string, string> = {},
  ) {}
}

/** A server on loopback behind a gateway. It and its machines end with the test, which fails if `handle` has crashed. */
export async function startStandIn(t: TestContext, handle: (request: Request) => Promise<Answer>) {
  const crashes: unknown[] = [];
  const machines: Promise<Machine>[] = [];
  const timers: NodeJS.Timeout[] = [];
  const server = createServer(async (incoming, outgoing) => {
    const given = await buffer(incoming).catch(() => undefined);
    if (given === undefined) return;
    const { pathname, searchParams } = new URL(incoming.url ?? '', 'http://stand-in');
    const request = { route: `${incoming.method} ${pathname}`, query: Object.fromEntries(searchParams) };
    const { status, body, headers } = await handle({ ...request, headers: incoming.headers, body: given }).catch(
      (thrown) => {
        if (thrown instanceof Answer) return thrown;
        crashes.push(thrown);
        return new Answer(500);
      },
    );
    const isJson = body !== undefined && !Buffer.isBuffer(body);
    outgoing.writeHead(status, { ...(isJson && { 'content-type': 'application/json' }), ...headers });
    outgoing.end(isJson ? JSON.stringify(body) : body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const gateway = await startGateway();
  gateway.upstream = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  t.onTestFinished(async () => {
    gateway.close();
    server.close().closeAllConnections();
    timers.forEach(clearTimeout);
    await Promise.all(machines.map(async (machine) => (await machine).stop()));
    expect(crashes).toEqual([]);
  });
  return {
    gateway,
    machine: () => machines[machines.push(startMachine()) - 1],
    after: (ms: number, act: () => unknown) => void timers.push(setTimeout(act, ms)),
  };
}

/** Checks a part of a request, which may be the bytes of JSON. `refusal` words what is wrong with it. */
export function checker(refusal: (message: string) => Answer) {
  return <Schema extends z.ZodType>(schema: Schema, given: unknown): z.output<Schema> => {
    try {
      return schema.parse(Buffer.isBuffer(given) ? JSON.parse(`${given}`) : given);
    } catch (error) {
      throw refusal(error instanceof z.ZodError ? z.prettifyError(error) : 'The body is not JSON.');
    }
  };
}

/** The parts of a form, as Node itself reads them. */
export async function formIn({ body, headers }: Request): Promise<FormData | undefined> {
  const response = new Response(body, { headers: { 'content-type': headers['content-type'] ?? '' } });
  return response.formData().catch(() => undefined);
}
