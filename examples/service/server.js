// The service of jobs.js, over HTTP. It runs whatever its clients send, so it wants a token, and listens on loopback.
//   STATE_DIR=DIR SERVICE_TOKEN=TOKEN node server.js
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';
import { startJobs } from './jobs.js';

const { STATE_DIR, SERVICE_TOKEN } = process.env;
if (!STATE_DIR || !SERVICE_TOKEN) throw new Error('Set STATE_DIR and SERVICE_TOKEN.');

const store = sqliteStore(join(STATE_DIR, 'runs.db'));
// By default, one create with no clear answer, such as a 502, has new runs refused until it is settled. A provider's
// `idempotentCreate` or `createWindowMs` settles it sooner, and `controller.resolveAttempt` does once it cannot land.
// A service keeps admitting runs meanwhile, at the risk of paying for this many resources that it cannot see.
const maxUnconfirmedCreates = 5;
const backend = localBackend({ root: join(STATE_DIR, 'sandboxes') });
const jobs = startJobs({ backend, store, maxUnconfirmedCreates }, console.error);

const routes = {
  async 'PUT /runs/ID'(id, request, response) {
    send(response, 202, await jobs.submit(id, Object(await json(request))));
  },
  async 'GET /runs/ID/events'(id, request, response) {
    // An unknown id must fail before the headers go out.
    await jobs.read(id);
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    response.writeHead(200, { 'content-type': 'text/event-stream', connection: 'close' });
    const afterSeq = Number(request.headers['last-event-id']) || 0;
    await pipeline(async function* () {
      for await (const event of jobs.follow(id, { afterSeq, signal: gone.signal })) {
        yield `id: ${event.seq}\ndata: ${JSON.stringify(event)}\n\n`;
      }
    }, response);
  },
  'GET /runs/ID': async (id, _, response) => send(response, 200, await jobs.read(id)),
  'POST /runs/ID/cancel': async (id, _, response) => send(response, 200, await jobs.cancel(id)),
};

const statuses = { 'bad-request': 400, 'not-found': 404, 'admission-refused': 429, closed: 503 };
const digest = (text) => createHash('sha256').update(text).digest();

function send(response, status, body) {
  response.writeHead(status, { 'content-type': 'application/json', connection: 'close' }).end(JSON.stringify(body));
}

const server = createServer(async (request, response) => {
  if (!timingSafeEqual(digest(request.headers.authorization ?? ''), digest(`Bearer ${SERVICE_TOKEN}`))) {
    return send(response, 401, { error: 'Send the token.' });
  }
  const [, id, rest = ''] = /^\/runs\/([\w.-]+)(\/\w+)?$/.exec(request.url) ?? [];
  const route = id && routes[`${request.method} /runs/ID${rest}`];
  if (!route) return send(response, 404, { error: 'There is no such route.' });
  try {
    await route(id, request, response);
  } catch (error) {
    const status = error instanceof SyntaxError ? 400 : (statuses[error.code] ?? 500);
    if (response.headersSent) response.destroy();
    else send(response, status, { error: error.message });
  }
});

process.once('SIGTERM', async () => {
  await Promise.all([once(server.close(), 'close'), jobs.shutDown()]);
  await store.close();
});

await once(server.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${server.address().port}`);
