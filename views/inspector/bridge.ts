import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { Backlog } from './backlog.js';
import { Feed } from './feed.js';
import { pageFor } from './page.js';

/** How long an open page has to take the rest of its stream when the bridge closes. */
const drainMs = 2000;

/** The headers of every response. The page's address holds the token, so the viewer must not get it as a referrer. */
const always = { 'cache-control': 'no-store', 'referrer-policy': 'no-referrer', 'x-content-type-options': 'nosniff' };

export interface Bridge {
  readonly url: string;
  close(): Promise<void>;
}

function isAllowed({ headers, socket }: IncomingMessage, query: string, token: Buffer): boolean {
  const { host, origin } = headers;
  // A Host header with any other name comes from a site that has pointed its own DNS at loopback. A browser leaves out
  // port 80.
  const port = socket.localPort === 80 ? '' : `:${socket.localPort}`;
  if (host !== `127.0.0.1${port}` && host !== `localhost${port}`) return false;
  if (origin !== undefined && origin !== `http://${host}`) return false;
  const given = Buffer.from(new URLSearchParams(query).get('token') ?? '');
  return given.length === token.length && timingSafeEqual(given, token);
}

function refuse(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { ...always, 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}

/** Serves the page and its stream on loopback. */
export async function openBridge(
  backlog: Backlog,
  { port, viewer, keepAlive }: { readonly port: number; readonly viewer: URL; readonly keepAlive: boolean },
): Promise<Bridge> {
  const token = randomBytes(24).toString('base64url');
  const page = pageFor(viewer);
  const feeds = new Set<Feed>();

  const server = createServer((request, response) => {
    const [path, query = ''] = (request.url ?? '').split('?');
    if (!isAllowed(request, query, Buffer.from(token))) {
      return refuse(response, 403, 'Open the whole address that closeout gave, with its token.');
    }
    if (request.method !== 'GET' || (path !== '/' && path !== '/events')) return refuse(response, 404, 'Not found.');
    if (path === '/') {
      const headers = { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': page.policy };
      return void response.writeHead(200, { ...always, ...headers }).end(page.html);
    }
    response.writeHead(200, { ...always, 'content-type': 'text/event-stream', connection: 'close' }).flushHeaders();
    const feed = new Feed(backlog, response);
    feeds.add(feed);
    response.on('close', () => feeds.delete(feed));
  });
  if (!keepAlive) server.unref().on('connection', (socket) => socket.unref());

  try {
    await once(server.listen(port, '127.0.0.1'), 'listening');
  } catch (cause) {
    const message = `The inspector cannot listen on port ${port}: ${messageOf(cause)}. Choose another, or 0 for any.`;
    throw new CloseoutError('bad-request', message, { cause });
  }

  async function close(): Promise<void> {
    const closed = once(server.close(), 'close');
    for (const feed of feeds) feed.end();
    // The timer also holds the process, since the sockets may not.
    const timer = setTimeout(() => server.closeAllConnections(), drainMs);
    await closed;
    clearTimeout(timer);
  }

  let closing: Promise<void> | undefined;
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    close: () => (closing ??= close()),
  };
}
