// The controller in an HTTP service. It runs whatever its clients send, so it wants a token, and listens on loopback.
//   STATE_DIR=DIR SERVICE_TOKEN=TOKEN node server.js
import { createHash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';

const { STATE_DIR, SERVICE_TOKEN } = process.env;
if (!STATE_DIR || !SERVICE_TOKEN) throw new Error('Set STATE_DIR and SERVICE_TOKEN.');

const store = sqliteStore(join(STATE_DIR, 'runs.db'));
// By default, one create with no clear answer, such as a 502, has new runs refused until it is settled. A provider's
// `idempotentCreate` or `createWindowMs` settles it sooner, and `controller.resolveAttempt` does once it cannot land.
// A service keeps admitting runs meanwhile, at the risk of paying for this many resources that it cannot see.
const maxUnconfirmedCreates = 5;
const backend = localBackend({ root: join(STATE_DIR, 'sandboxes') });
const controller = createController({ backend, store, maxUnconfirmedCreates });

const routes = {
  async 'PUT /runs/ID'(id, request, response) {
    const { argv, deadlineMs, artifacts } = Object(await json(request));
    // The client chooses the id, so a request that it sends again joins the run and starts no other.
    const { runId, done } = await controller.start({ id, argv, deadlineMs, artifacts, input: null });
    done.catch((error) => error.code === 'closed' || console.error(error));
    send(response, 202, { runId });
  },
  async 'GET /runs/ID/events'(id, request, response) {
    // An unknown id must fail before the headers go out.
    await controller.record(id);
    const gone = new AbortController();
    response.on('close', () => gone.abort());
    response.writeHead(200, { 'content-type': 'text/event-stream', connection: 'close' });
    const afterSeq = Number(request.headers['last-event-id']) || 0;
    await pipeline(async function* () {
      for await (const event of controller.follow(id, { afterSeq, signal: gone.signal })) {
        yield `id: ${event.seq}\ndata: ${JSON.stringify(event)}\n\n`;
      }
    }, response);
  },
  'GET /runs/ID': async (id, _, response) => send(response, 200, await controller.record(id)),
  'POST /runs/ID/cancel': async (id, _, response) => send(response, 200, await controller.cancel(id)),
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

// Whatever the last process left open is resumed while this one serves.
const resumed = controller.cleanup().catch((error) => error.code === 'closed' || console.error(error));

process.once('SIGTERM', async () => {
  const closed = once(server.close(), 'close');
  // Runs that outlast the grace stay in the log for the next process, and their tasks keep running.
  await controller.close({ graceMs: 200 });
  await Promise.all([closed, resumed]);
  await store.close();
});

await once(server.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${server.address().port}`);
