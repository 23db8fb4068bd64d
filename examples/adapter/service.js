// A small HTTP service that hands out scratch databases. It stands for the API that you are writing an adapter for.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const PAGE_SIZE = 3;

export async function startService() {
  const databases = new Map();
  const answersByKey = new Map();
  const faults = { down: false, denied: false, deletesFail: false, answersLost: false };
  let lastId = 0;

  function create(key, { name, labels }) {
    if (!answersByKey.has(key)) {
      const id = String(++lastId);
      databases.set(id, { id, name, labels, version: 1 });
      answersByKey.set(key, { id, password: randomUUID() });
    }
    return [201, answersByKey.get(key)];
  }

  function list(query) {
    const after = Number(query.get('after'));
    const rest = [...databases.values()].filter(({ id, labels }) => labels.owner === query.get('owner') && id > after);
    const items = rest.slice(0, PAGE_SIZE);
    return [200, { items, after: rest.length > PAGE_SIZE ? items.at(-1).id : null }];
  }

  function remove(database, version) {
    if (faults.deletesFail) return [500, { code: 'internal' }];
    if (version !== undefined && Number(version) !== database.version) return [412, { code: 'version-changed' }];
    databases.delete(database.id);
    return [202, {}];
  }

  async function route(request) {
    const { method, headers } = request;
    const { pathname, searchParams } = new URL(request.url, 'http://service');
    const [, collection, id] = pathname.split('/');
    if (faults.down) return [503, { code: 'unavailable' }];
    // Like many real APIs, it hides a missing permission behind a 404.
    if (faults.denied || collection !== 'databases') return [404, { code: 'no-such-route' }];
    if (!id) return method === 'POST' ? create(headers['idempotency-key'], await json(request)) : list(searchParams);
    const database = databases.get(id);
    if (!database) return [404, { code: 'no-such-database' }];
    return method === 'DELETE' ? remove(database, headers['if-match']) : [200, database];
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await route(request).catch(() => [400, { code: 'bad-request' }]);
    if (faults.answersLost && request.method === 'POST') response.destroy();
    else response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    pageSize: PAGE_SIZE,
    fault: (name) => ({
      start: () => Object.assign(faults, { [name]: true }),
      end: () => Object.assign(faults, { [name]: false }),
    }),
    touch: (id) => databases.get(id).version++,
    stop: () => server.close(),
  };
}
