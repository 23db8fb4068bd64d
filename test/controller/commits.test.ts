import { expect, test } from 'vitest';
import { CloseoutError, createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { sleep } from '../../util/clock.js';
import { request, setUp, withProvider } from './set-up.js';

const down = new CloseoutError('store-unavailable', 'the disk is full');

/** Makes the store's appends fail from the nth on, this many times. With `lands`, only the answer is lost. */
function breakStore(store, nth, times, { lands = false } = {}) {
  const append = store.append.bind(store);
  let count = 0;
  store.append = async (batch) => {
    count++;
    if (count < nth || count >= nth + times) return append(batch);
    if (lands) await append(batch);
    throw down;
  };
}

test('a fault-free run on providers that answer at once takes seven commits', async () => {
  const provider = () => {
    const made = new Map();
    return {
      scope: 'memory',
      create: async ({ name, labels }) => made.set(name, { id: name, name, labels, revision: '1' }).get(name),
      inspect: async (id) => made.get(id) ?? null,
      delete: async (id) => (made.delete(id) ? 'accepted' : 'not-found'),
    };
  };
  const host = {
    ...provider(),
    handshake: async () => ({ runtimeId: '', tools: {}, assets: {} }),
    stage: async () => ({ digest: '', files: 0, bytes: 0 }),
    execute: async () => ({ state: 'ended', result: { exitCode: 0, signal: null, durationMs: 1 } }),
    output: async () => ({ chunks: [], cursor: null }),
  };
  const store = memoryStore();
  const append = store.append.bind(store);
  const commits = [];
  store.append = (batch) => {
    commits.push(JSON.parse(batch.entries.at(-1).body).type);
    return append(batch);
  };
  const backend = {
    name: 'instant',
    providers: { key: provider(), host, runner: provider() },
    dependsOn: { host: ['key'], runner: ['host'] },
  };
  expect((await createController({ backend, store }).run({ argv: ['true'], input: null })).phase).toBe('complete');
  expect(commits).toEqual([
    ...Array(3).fill('resource.createSent'),
    'task.stageSent',
    'task.executeSent',
    'resource.deleteSent',
    'usage.released',
  ]);
});

test.each(Array.from({ length: 12 }, (_, index) => index + 1))(
  'when the store fails for good at commit %i, no effect lacks its intent, and a cleanup finishes',
  async (nth) => {
    const { controller, store, backend, another } = setUp();
    const append = store.append;
    breakStore(store, nth, Infinity);
    await expect(controller.run({ ...request, id: 'r' })).rejects.toBe(down);

    const logged = (await store.read('r'))
      .map(({ body }) => JSON.parse(body))
      .filter(({ type }) => type.endsWith('Sent'));
    for (const [name, count] of Object.entries(backend.world().calls).filter(([name]) =>
      /create|delete|stage|execute/.test(name),
    )) {
      expect(count, name).toBe(logged.filter(({ data }) => `${data.name ?? 'host'}.${data.call}` === name).length);
    }
    store.append = append;
    expect((await another().cleanup()).ok).toBe(true);
    expect(backend.world().alive).toEqual({ key: 0, host: 0, runner: 0 });
  },
);

test.each([false, true])('a driver rides out a short outage of the store (the commit landed: %s)', async (lands) => {
  const { controller, store } = setUp();
  breakStore(store, 3, 2, { lands });
  const { runId, phase } = await controller.run(request);
  expect(phase).toBe('complete');
  expect((await controller.events(runId)).map(({ type }) => type)).not.toContain('run.resumed');
});

test('a driver that has lost its run sends nothing more, and its caller still gets the record', async () => {
  const { controller, another, store, backend } = setUp();
  let taken = null;
  const onEvent = async ({ type, runId }) => {
    if (type !== 'task.executeSent' || taken) return;
    taken = store
      .head(runId)
      .then(({ lease }) => store.release(runId, lease.holder))
      .then(() => another().resume(runId));
  };
  expect((await controller.run(request, { onEvent })).cleanup.status).toBe('verified');
  await taken;
  expect(backend.world().calls).toMatchObject({ 'host.execute': 1, 'host.delete': 1 });
});

test('a reply shares its commit with the call that waits at the gate, but waits at most 100 ms for it', async () => {
  /** The commits of a run whose host's create waits so long for another run's. */
  async function commitsAfter(waitMs) {
    const { another, backend, store, clock } = setUp();
    const slow = withProvider(backend, 'host', (host) => ({
      create: (...args) => sleep(clock, waitMs).then(() => host.create(...args)),
    }));
    const commits = [];
    function append(given) {
      const events = given.entries.map(({ body }) => JSON.parse(body));
      const waitedMs = clock.now() - Date.parse(events[0].at);
      if (given.stream === 'second') commits.push({ types: events.map(({ type }) => type), waitedMs });
      return store.append(given);
    }
    const controller = another({ backend: slow, store: { ...store, append }, maxCallsPerScope: 1 });
    await Promise.all(['first', 'second'].map((id) => controller.run({ ...request, id })));
    return commits.find(({ types }) => types.includes('resource.created'));
  }
  expect((await commitsAfter(10)).types).toEqual(['resource.created', 'resource.createSent']);
  expect(await commitsAfter(5000)).toEqual({ types: ['resource.created'], waitedMs: 100 });
});

test("each event's stored text is its JSON, without the hash", async () => {
  const { controller, store } = setUp();
  const texts = [];
  const onEvent = ({ hash: _, ...event }) => texts.push(JSON.stringify(event));
  const { runId } = await controller.run({ ...request, argv: ['say', '"é"\n\\'] }, { onEvent });
  expect((await store.read(runId)).map(({ body }) => body)).toEqual(texts);
});
