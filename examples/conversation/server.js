// One replica of a conversation service. It runs whatever its model asks, so it wants a token, and listens on loopback.
//   STATE_DIR=DIR SERVICE_TOKEN=TOKEN node server.js
// Replicas on several machines need closeout/postgres, and a backend that they all reach.
import { hash, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { CloseoutError, createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';
import { conversations } from './conversations.js';
import { model } from './model.js';
import { keptIn } from './once.js';

const { STATE_DIR, SERVICE_TOKEN } = process.env;
if (!STATE_DIR || !SERVICE_TOKEN) throw new Error('Set STATE_DIR and SERVICE_TOKEN.');

const store = sqliteStore(join(STATE_DIR, 'runs.db'));
const controller = createController({ backend: localBackend({ root: join(STATE_DIR, 'sandboxes') }), store });
const { say, pause } = conversations(controller, keptIn(join(STATE_DIR, 'turns')), model);

async function route(request) {
  const [, name, turn] = /^\/conversations\/(\w{1,40})\/(?:turns\/([1-9]\d{0,5})|pause)$/.exec(request.url) ?? [];
  // The client numbers its turns, so it can send one again, to any replica, until it gets an answer.
  if (turn && request.method === 'PUT') return say(name, Number(turn), await text(request));
  if (name && !turn && request.method === 'POST') return pause(name);
  throw new CloseoutError('not-found', 'There is no such route.');
}

const statuses = { 'bad-request': 400, 'not-found': 404, 'not-allowed': 409, 'admission-refused': 429 };
const digest = (given = '') => hash('sha256', given, 'buffer');

const server = createServer(async (request, response) => {
  const send = (status, body) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  if (!timingSafeEqual(digest(request.headers.authorization), digest(`Bearer ${SERVICE_TOKEN}`))) {
    return send(401, { error: 'Send the token.' });
  }
  try {
    send(200, await route(request));
  } catch (error) {
    send(statuses[error.code] ?? 500, { error: error.message });
  }
});

// This ends the idle sessions that only a dead replica knew of. A replica needs no shutdown of its own.
setInterval(() => controller.cleanup().catch(console.error), 60_000);

await once(server.listen(0, '127.0.0.1'), 'listening');
console.log(`http://127.0.0.1:${server.address().port}`);
