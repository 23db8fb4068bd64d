// A small HTTP service that stands for the API that you are writing a host for. Its sandboxes are only folders of this
// machine, so it isolates nothing, and whoever has its token can run any command.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmod, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';

const PAGE_SIZE = 3;

function exec([program, ...args], cwd) {
  return new Promise((resolve) => {
    const options = { cwd, env: { PATH: process.env.PATH }, encoding: 'base64' };
    const child = execFile(program, args, options, (_error, stdout, stderr) =>
      resolve({ exitCode: child.exitCode, stdout, stderr }),
    );
  });
}

export async function startService() {
  // Under root a task runs as another user, who may be unable to enter TMPDIR.
  const folder = await mkdtemp('/tmp/sandboxes-');
  await chmod(folder, 0o711);
  const token = randomUUID();
  const sandboxes = new Map();
  const idsByKey = new Map();
  const faults = { down: false, denied: false, deletesFail: false, answersLost: false };

  async function create(key, { name, labels }) {
    if (!idsByKey.has(key)) {
      const id = String(idsByKey.size + 1);
      idsByKey.set(key, id);
      await mkdir(join(folder, id));
      sandboxes.set(id, { id, name, labels, version: 1 });
    }
    return [201, { id: idsByKey.get(key) }];
  }

  function list(query) {
    const after = Number(query.get('after'));
    const rest = [...sandboxes.values()].filter(({ id, labels }) => labels.owner === query.get('owner') && id > after);
    const items = rest.slice(0, PAGE_SIZE);
    return [200, { items, after: rest.length > PAGE_SIZE ? items.at(-1).id : null }];
  }

  async function remove(sandbox, version) {
    if (faults.deletesFail) return [500, { code: 'internal' }];
    if (version !== undefined && Number(version) !== sandbox.version) return [412, { code: 'version-changed' }];
    sandboxes.delete(sandbox.id);
    await rm(join(folder, sandbox.id), { recursive: true, force: true, maxRetries: 5 });
    return [202, {}];
  }

  async function route(request) {
    const { method, headers } = request;
    const { pathname, searchParams } = new URL(request.url, 'http://service');
    const [, collection, id, part] = pathname.split('/');
    if (faults.down) return [503, { code: 'unavailable' }];
    // Like many real APIs, it hides a missing permission behind a 404.
    const isAllowed = headers.authorization === `Bearer ${token}` && !faults.denied;
    if (!isAllowed || collection !== 'sandboxes') return [404, { code: 'no-such-route' }];
    if (!id) return method === 'POST' ? create(headers['idempotency-key'], await json(request)) : list(searchParams);
    const sandbox = sandboxes.get(id);
    if (!sandbox) return [404, { code: 'no-such-sandbox' }];
    if (!part) return method === 'DELETE' ? remove(sandbox, headers['if-match']) : [200, sandbox];
    if (part === 'exec') return [200, await exec(await json(request), join(folder, id))];
    if (method === 'GET') return [200, await readFile(searchParams.get('path'))];
    await writeFile(searchParams.get('path'), request);
    return [200, {}];
  }

  const server = createServer(async (request, response) => {
    const [status, body] = await route(request).catch(() => [500, { code: 'internal' }]);
    if (faults.answersLost && request.method === 'POST') response.destroy();
    else response.writeHead(status).end(Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    account: { url: `http://127.0.0.1:${server.address().port}`, token, folder },
    pageSize: PAGE_SIZE,
    fault: (name) => ({
      start: () => Object.assign(faults, { [name]: true }),
      end: () => Object.assign(faults, { [name]: false }),
    }),
    touch: (id) => sandboxes.get(id).version++,
    async stop() {
      server.close();
      await rm(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
