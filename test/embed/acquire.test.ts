import { expect, test } from 'vitest';
import { type FakeOptions, fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { type ControllerOptions, createController, type Provider, ProviderError } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { sleep } from '../../util/clock.js';
import { machineSource, mermaidDiagram } from '../../views/index.js';
import { hostless } from './hostless.js';

function setUp(options: Partial<FakeOptions> = {}, more: Partial<ControllerOptions> = {}) {
  const clock = virtualClock();
  return { clock, ...hostless({ clock, ...options }, { store: clock.still(memoryStore()), ...more }) };
}

const request = { id: 'job', deadlineMs: 60_000 };

test('acquire gives ids and secrets, release proves them gone, and the log holds no secret', async () => {
  const { controller, alive, clock } = setUp();
  const held = await controller.acquire(request);
  const { database, user } = held.resources;
  expect(database).toEqual({ id: expect.any(String), secrets: {} });
  expect(user.secrets).toEqual({ env: { USER_SECRET: `secret-of-${user.id}` } });
  expect(alive()).toBe(2);
  expect(await controller.record('job')).toMatchObject({ phase: 'running', task: { parked: true } });

  await sleep(clock, 5000);
  const record = await held.release();
  expect(record).toMatchObject({
    phase: 'complete',
    task: { outcome: 'success', parked: false, durationMs: 5000 },
    artifacts: { status: 'complete' },
    cleanup: { status: 'verified', resources: { database: { id: database.id, status: 'removed' } } },
  });
  expect([alive(), held.signal.aborted]).toEqual([0, true]);
  expect(await held.release({ exitCode: 1 })).toEqual(record);
  expect(JSON.stringify(await controller.events('job'))).not.toContain('secret-of');
  expect(await controller.audit()).toMatchObject({ ok: true });
});

test('a release with an exit code is a failure, and a bad one leaves the resources in use', async () => {
  const { controller, alive } = setUp();
  const held = await controller.acquire();
  await expect(held.release({ exitCode: 256 })).rejects.toThrow(/from 0 to 255/);
  expect(alive()).toBe(2);
  expect((await held.release({ exitCode: 3 })).task).toMatchObject({ reason: 'exit-code', exitCode: 3 });
});

test('await using releases them when its block throws, and reports a cleanup that is not verified', async () => {
  const { controller, alive, errors } = setUp({ faults: [{ on: 'user.delete', fault: 'refused', after: 1 }] });
  async function use(id: string) {
    await using held = await controller.acquire({ id });
    throw new Error(`${held.runId} failed`);
  }
  await expect(use('first')).rejects.toThrow('first failed');
  expect([alive(), errors]).toEqual([0, []]);

  await expect(use('second')).rejects.toThrow('second failed');
  expect(String(errors)).toMatch(/run second is not verified. Next: closeout cleanup second/);
  expect((await controller.cleanup()).ok).toBe(true);
  expect(alive()).toBe(0);
});

test('a close and a cleanup leave them alone, and the first cleanup after the deadline removes them', async () => {
  const { controller, newController, alive, clock } = setUp();
  await controller.acquire(request);
  await controller.close();
  const next = newController();
  expect(await next.cleanup()).toMatchObject({ ok: true, records: [] });
  expect(alive()).toBe(2);

  await sleep(clock, request.deadlineMs);
  const task = { reason: 'timeout', durationMs: 60_000, detail: 'the resources were not released in time' };
  expect(await next.cleanup()).toMatchObject({ ok: true, records: [{ task, cleanup: { status: 'verified' } }] });
  expect(alive()).toBe(0);
});

test('the controller that holds them removes them at the deadline, and a late release stays a timeout', async () => {
  const { controller, alive } = hostless();
  // On a busy machine, so short a deadline can pass before acquire has returned.
  const held = await controller.acquire({ deadlineMs: 200 }).catch(() => controller.acquire({ deadlineMs: 5000 }));
  await expect.poll(alive, { timeout: 60_000 }).toBe(0);
  expect(held.signal.aborted).toBe(true);
  expect((await held.release()).task.reason).toBe('timeout');
});

test('the same id joins the run, and only the process that got a one-time secret can read it', async () => {
  const { controller, newController, fake } = setUp();
  const [first, second] = await Promise.all([controller.acquire(request), controller.acquire(request)]);
  expect(second.resources).toEqual(first.resources);
  await expect(controller.acquire({ ...request, deadlineMs: 1000 })).rejects.toThrow(/different request/);

  const other = await newController().acquire(request);
  expect(other.resources.user.id).toBe(first.resources.user.id);
  expect(() => other.resources.user.secrets).toThrow(/Another process got the one-time secret of the user/);
  expect(await other.release()).toEqual(await first.release());
  expect(fake.world().created).toMatchObject({ database: 1, user: 1 });
  await expect(controller.acquire(request)).rejects.toThrow('Run job has ended (success)');
});

test("a teardown's error is masked by the controller that got the one-time secret, and withheld by any other", async () => {
  const { controller, newController, backend } = setUp();
  const user = backend.providers.user as Provider;
  user.delete = (id) => Promise.reject(new ProviderError('refused', `cannot drop secret-of-${id}`));
  await (await controller.acquire(request)).release();
  await controller.close();
  const [own, other] = (await newController().resume('job')).cleanup.resources.user.errors;
  expect(own?.message).toMatch(/^cannot drop (?!secret-of)/);
  expect(other?.message).toMatch(/its text is withheld/);
});

test("any process gets what a provider's secrets() gives, and a failure there leaves nothing", async () => {
  const { controller, newController, backend, alive } = setUp();
  const database = backend.providers.database as Provider;
  database.secrets = async (id) => ({ env: { URL: `db://${id}` } });
  const { resources, release } = await controller.acquire(request);
  const joined = await newController().acquire(request);
  expect(joined.resources.database.secrets).toEqual({ env: { URL: `db://${resources.database.id}` } });
  await release();

  database.secrets = () => Promise.reject(new Error('the vault is sealed'));
  await expect(controller.acquire({ id: 'next' })).rejects.toThrow(/secrets of run next could not be read/);
  expect(alive()).toBe(0);
});

test.each([
  ['refused', /the user could not be had.*The first error: /],
  ['response-lost', /the one-time secret of the user was lost/],
] as const)('after a create that is %s, acquire cleans up and throws', async (fault, message) => {
  const { controller, alive, fake, backend } = setUp({ faults: [{ on: 'user.create', fault }] });
  Object.assign(backend.providers.user, { idempotentCreate: false });
  await expect(controller.acquire(request)).rejects.toThrow(message);
  expect([fake.world().created.database, alive()]).toEqual([1, 0]);
  expect((await controller.record('job')).task.reason).toBe('sandbox-unavailable');
});

test('an abort while they are created, and a cancel from another process, both remove them', async () => {
  const { controller, newController, alive } = setUp();
  const abort = new AbortController();
  const onEvent = ({ type }: { type: string }) => type === 'resource.created' && abort.abort();
  await expect(controller.acquire({}, { signal: abort.signal, onEvent })).rejects.toThrow(/has ended \(cancelled\)/);
  expect(alive()).toBe(0);

  const held = await controller.acquire(request);
  await newController().cancel('job');
  expect(alive()).toBe(0);
  expect((await held.release()).task.outcome).toBe('cancelled');
});

test('the sweep removes a resource that the log has lost, once it has expired', async () => {
  const { controller, backend, clock, alive } = setUp({}, { owner: 'us' });
  await controller.acquire({ ...request, lifetimeMs: 100_000 });
  await controller.close();
  const next = createController({ backend, clock, owner: 'us', store: clock.still(memoryStore()) });
  await sleep(clock, 200_000);
  expect((await next.sweep()).orphans).toMatchObject([{ status: 'removed' }, { status: 'removed' }]);
  expect(alive()).toBe(0);
});

test('what needs a host, and what needs none, is refused on the other kind of backend', async () => {
  const { controller, clock, fake, store } = setUp();
  const refused = [
    [controller.run({ argv: ['true'], input: null }), /has no host.*controller.acquire/],
    [controller.enqueue({ argv: ['true'] }), /has no host/],
    [controller.open({ input: null }), /has no host/],
    [controller.acquire({ retry: true } as object), /no option called "retry"/],
    [controller.acquire({ deadlineMs: 0 }), /deadlineMs: must be more than 0/],
    [controller.acquire({ params: { host: {} } }), /no resource called "host"/],
    [createController({ backend: fakeBackend({ clock }), store }).acquire(), /has a host.*Use run or open/],
  ] as const;
  await Promise.all(refused.map(([call, message]) => expect(call).rejects.toThrow(message)));
  expect(fake.world().created.database).toBe(0);
  expect(() => createController({ backend: { name: 'empty', providers: {} }, store })).toThrow(
    /needs a name, and providers/,
  );

  await controller.acquire(request);
  await expect(controller.attach('job')).rejects.toThrow(/has no host, so it is no session/);
});

test('the diagram of resources with no host has no state that needs one', () => {
  const resources = [{ resource: 'database', kind: 'owned', dependsOn: [] }] as const;
  expect(mermaidDiagram({ resources })).toContain('task_provisioning --> task_parked: parked [everyResourceIsPresent]');
  expect(mermaidDiagram({ resources }) + machineSource({ resources })).not.toMatch(/handshaking|collecting|overdue/);
});
