import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

export interface Received {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: unknown;
}

export interface Answer {
  readonly status: number;
  readonly headers?: Record<string, string>;
  /** Text is sent as it is, and anything else as JSON. */
  readonly body?: unknown;
}

/** Stands between a request and the API, which `serve` reaches. `drop` sends no answer, and `cut` half of one. */
export type Fault = (request: Received, serve: () => Answer) => Answer | 'drop' | 'cut';

/** A JSON server on a free loopback port, with one fault at a time in front of it. */
export async function startLoopback(serve: (request: Received) => Answer) {
  const exchanges: { request: Received; answer: Answer | 'drop' | 'cut' }[] = [];
  let fault: Fault | null = null;
  const server = createServer(async (incoming, response) => {
    const sent = await text(incoming).catch(() => '');
    const url = new URL(incoming.url ?? '', origin);
    const request = { method: incoming.method ?? '', url, headers: incoming.headers, body: sent && JSON.parse(sent) };
    const answer = fault ? fault(request, () => serve(request)) : serve(request);
    exchanges.push({ request, answer });
    if (answer === 'drop') response.destroy();
    else if (answer === 'cut') response.writeHead(200, { 'content-length': 100 }).write('[', () => response.destroy());
    else {
      response.writeHead(answer.status, { 'content-type': 'application/json', ...answer.headers });
      response.end(typeof answer.body === 'string' ? answer.body : JSON.stringify(answer.body));
    }
  });
  // An idle connection that closes just as it is reused would look like a lost answer.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  /** Replaces the fault. With none, the API is healthy again. */
  function inject(next: Fault | null = null): void {
    fault = next;
  }

  return {
    origin,
    exchanges,
    inject,
    /** The fault, as the conformance suite turns it on and off. */
    disruption: (next: Fault) => ({ start: () => inject(next), end: () => inject() }),
    received: (method: string) => exchanges.map(({ request }) => request).filter((sent) => sent.method === method),
    async close(): Promise<void> {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

/** Answers every request of one method, which then has no effect. */
export function answering(method: string, answer: Answer): Fault {
  return (request, serve) => (request.method === method ? answer : serve());
}

/** Lets every request of one method take effect, and breaks the connection before its answer. */
export function losingAnswers(method: string): Fault {
  return (request, serve) => {
    const answer = serve();
    return request.method === method ? 'drop' : answer;
  };
}
