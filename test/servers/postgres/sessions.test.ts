import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { localBackend } from '../../../backends/local/index.js';
import { createController } from '../../../index.js';
import { folderBlobs, postgresStore } from '../../../stores/postgres/index.js';
import { queuedStore, startWorker } from '../../../worker.js';
import { user } from '../../cli/home.js';
import { expectExactlyOnce, timeout } from '../../sessions/replicas.js';
import { closing } from '../../stores/samples.js';
import { type PostgresServer, startPostgres } from './server.js';
import { count, runJobs, until } from './worker-fleet.js';

let server: PostgresServer;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

test("a session's commands run exactly once through replicas that are killed", { timeout }, async (t) => {
  const [me, url] = [user(t), await server.createDatabase()];
  await expectExactlyOnce(me, closing(postgresStore(url, { blobs: folderBlobs(`${me.sandboxes}-blobs`) })), url);
});

test('a worker ends an idle session and one whose finish was cut off, and leaves a parked one alone', async (t) => {
  const [me, url] = [user(t), await server.createDatabase()];
  const store = closing(queuedStore(url, { blobs: folderBlobs(`${me.sandboxes}-blobs`) }));
  const backend = localBackend({ root: me.sandboxes });
  const { host } = backend.providers;
  let isTold = false;
  function finish() {
    isTold = true;
    return new Promise(() => {});
  }
  const hanging = {
    ...backend,
    providers: { ...backend.providers, host: { ...host, sessions: { ...host.sessions, finish } } },
  };
  const service = createController({ backend: hanging, store });
  const request = { input: null, deadlineMs: 3_600_000 };
  await service.open({ ...request, id: 'parked' });
  const finished = await service.open({ ...request, id: 'finished' });
  const { seq } = await store.head('parked');

  const errors = [];
  const worker = await startWorker({ store, backend, onError: (error) => errors.push(error) });
  onTestFinished(() => worker.stop());
  await until(async () => expect(await count(url, runJobs)).toBe(2));
  finished.finish().catch(() => {});
  await until(() => expect(isTold).toBe(true));
  await service.close();
  const other = createController({ backend, store });
  await other.open({ ...request, id: 'idle', idleMs: 2000 });
  await other.close();

  const closed = { cleanup: { status: 'verified' } };
  await until(async () =>
    expect(await Promise.all(['finished', 'idle'].map((id) => worker.controller.record(id)))).toMatchObject([
      { ...closed, task: { outcome: 'success' } },
      { ...closed, task: { reason: 'idle' } },
    ]),
  );
  expect([(await store.head('parked')).seq, errors]).toEqual([seq, []]);
  await worker.controller.cancel('parked');
  expect(me.leftovers()).toEqual([]);
});
