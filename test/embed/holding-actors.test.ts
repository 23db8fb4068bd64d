import { createInspector } from '@statelyai/inspect';
import { expect, test } from 'vitest';
import { type AnyActorRef, assign, createActor, fromPromise, sendTo, setup, toPromise, waitFor } from 'xstate';
import { type ResourcesLogic, resourcesLogic, type SessionLogic, sessionLogic } from '../../controller/actor/index.js';
import { systemClock } from '../../controller/runtime/system-clock.js';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { hostless } from './hostless.js';

const persisted = (actor: AnyActorRef) => JSON.parse(JSON.stringify(actor.getPersistedSnapshot()));

function previewOf(resources: ResourcesLogic) {
  return setup({ actors: { resources } }).createMachine({
    initial: 'open',
    states: {
      open: {
        invoke: {
          id: 'resources',
          src: 'resources',
          input: { deadlineMs: 3_600_000 },
          onSnapshot: { guard: ({ event }) => event.snapshot.resources !== undefined, target: '.inUse' },
          onDone: 'closed',
        },
        initial: 'acquiring',
        states: { acquiring: {}, inUse: {} },
        on: { close: 'closed' },
      },
      closed: { type: 'final' },
    },
  });
}

const inUse = (parent: AnyActorRef) => waitFor(parent, (snapshot) => snapshot.matches({ open: 'inUse' }));
const childOf = (parent: AnyActorRef) => parent.getSnapshot().children.resources;

test('leaving the state releases the resources, and no secret is saved or inspected', async () => {
  const clock = virtualClock();
  const { controller, alive } = hostless({ clock }, { store: clock.still(memoryStore()) });
  const logic = resourcesLogic(controller);
  const sent: unknown[] = [];
  const { inspect } = createInspector({ send: (message) => sent.push(message) });
  const parent = createActor(previewOf(logic), { inspect }).start();
  await inUse(parent);
  const snapshot = childOf(parent).getSnapshot();
  expect(snapshot.matches({ task: 'parked', database: 'present' })).toBe(true);
  expect(snapshot.resources.user.secrets.env.USER_SECRET).toMatch(/^secret-of/);

  // Real time passes here, and the virtual clock must not run on to the deadline meanwhile.
  await expect.poll(() => JSON.stringify(sent), { timeout: 60_000 }).toContain('parked');
  expect(JSON.stringify([sent, persisted(parent), snapshot])).not.toContain('secret-of');
  parent.send({ type: 'close' });
  expect(await logic.settled()).toMatchObject([{ phase: 'complete' }]);
  expect(alive()).toBe(0);
});

test('no snapshot or emitted event says parked before the resources are there', async () => {
  const actor = createActor(resourcesLogic(hostless().controller));
  const seen: unknown[] = [];
  actor.subscribe((snapshot) => snapshot.matches({ task: 'parked' }) && seen.push(snapshot.resources));
  actor.on('task.parked', () => seen.push(actor.getSnapshot().resources));
  actor.start().send({ type: 'release', exitCode: 2 });
  expect((await toPromise(actor)).task.exitCode).toBe(2);
  expect(seen.length).toBeGreaterThan(1);
  expect(seen).not.toContain(undefined);
  expect(actor.getSnapshot()).toMatchObject({ resources: undefined, value: { task: 'failed', usage: 'released' } });
});

test('leaving the state before they all exist cancels the run', async () => {
  const { controller, alive } = hostless();
  const logic = resourcesLogic(controller);
  const parent = createActor(previewOf(logic)).start();
  await waitFor(childOf(parent), (snapshot) => snapshot.matches({ database: 'creating' }));
  parent.send({ type: 'close' });
  expect(await logic.settled()).toMatchObject([{ task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } }]);
  expect(alive()).toBe(0);
});

test("a refused create, the deadline and another process's cancel each end the actor with the record", async () => {
  const { controller, newController, alive } = hostless({ faults: [{ on: 'user.create', fault: 'refused' }] });
  const start = (input: object) => createActor(resourcesLogic(controller), { input }).start();
  expect((await toPromise(start({}))).task.reason).toBe('sandbox-unavailable');
  expect((await toPromise(start({ deadlineMs: 50 }))).task.reason).toBe('timeout');

  const actor = start({ id: 'job' });
  await waitFor(actor, ({ resources }) => resources !== undefined);
  await newController().cancel('job');
  expect((await toPromise(actor)).task.outcome).toBe('cancelled');
  expect(alive()).toBe(0);
});

test('a verdict that is refused is the error of the actor, and leaves nothing', async () => {
  const { controller, alive } = hostless();
  const actor = createActor(resourcesLogic(controller)).start();
  actor.send({ type: 'release', exitCode: -1 });
  await expect(toPromise(actor)).rejects.toThrow(/from 0 to 255/);
  expect(alive()).toBe(0);
});

test('a parent that is saved on every snapshot can be restored from each, and gets the same resources', async () => {
  const { controller, newController, fake, alive } = hostless();
  const before = resourcesLogic(controller);
  const first = createActor(previewOf(before));
  const saved: ReturnType<typeof persisted>[] = [];
  first.subscribe(() => saved.push(persisted(first)));
  await inUse(first.start());
  const { id } = childOf(first).getSnapshot().resources.database;
  await controller.close();
  expect(await before.settled()).toEqual([]);
  expect(saved.at(-1)).toMatchObject({ status: 'active', value: { open: 'inUse' } });

  const logic = resourcesLogic(newController());
  const parents = saved.map((snapshot) => createActor(previewOf(logic), { snapshot }).start());
  for (const parent of parents)
    expect((await waitFor(childOf(parent), ({ resources }) => resources)).resources.database.id).toBe(id);
  parents[0]?.send({ type: 'close' });
  await Promise.all(parents.map(toPromise));
  await logic.settled();
  expect([fake.world().created.database, alive()]).toEqual([1, 0]);
});

function sessions() {
  const backend = fakeBackend({ clock: systemClock, latenciesMs: [0], command: () => ({ stdout: 'hello' }) });
  const store = memoryStore();
  return { backend, newController: () => createController({ backend, store }) };
}

function agentOf(session: SessionLogic) {
  const turn = fromPromise(async ({ input, system }) => {
    const { session } = await waitFor(system.get('sandbox'), (snapshot) => snapshot.session !== undefined);
    return session.exec(input.argv, { id: input.id });
  });
  return setup({ actors: { session, turn } }).createMachine({
    context: {},
    invoke: {
      id: 'sandbox',
      systemId: 'sandbox',
      src: 'session',
      input: { input: null, idleMs: 600_000 },
      onSnapshot: {},
      onDone: { target: '.over', actions: assign({ record: ({ event }) => event.output }) },
    },
    initial: 'waiting',
    states: {
      waiting: { on: { ask: 'working', accept: { actions: sendTo('sandbox', { type: 'finish', result: 'fixed' }) } } },
      working: {
        invoke: { src: 'turn', input: ({ event }) => ({ argv: event.argv, id: event.id }), onDone: 'waiting' },
      },
      over: { type: 'final' },
    },
    output: ({ context }) => context.record,
  });
}

async function ask(parent: AnyActorRef, id: string) {
  parent.send({ type: 'ask', id, argv: ['step', id] });
  await waitFor(parent, (snapshot) => snapshot.matches('waiting'));
}

test('a parent holds a session through a deploy, and finishes it', async () => {
  const { backend, newController } = sessions();
  const controller = newController();
  const first = createActor(agentOf(sessionLogic(controller)));
  let snapshot: ReturnType<typeof persisted>;
  first.subscribe(() => (snapshot = persisted(first)));
  await ask(first.start(), 'one');
  await controller.close();

  const second = createActor(agentOf(sessionLogic(newController())), { snapshot });
  const commands: unknown[] = [];
  second.getSnapshot().children.sandbox.on('task.commandSent', ({ data }) => commands.push(data.id));
  await ask(second.start(), 'two');
  second.send({ type: 'accept' });
  expect(await toPromise(second)).toMatchObject({ phase: 'complete', task: { commands: 2, result: 'fixed' } });
  expect(commands).toEqual(['one', 'two']);
  expect(backend.world()).toMatchObject({ created: { host: 1 }, alive: { host: 0 } });
});

test('stopping the parent cancels its session, and a finish that was saved before it was logged still holds', async () => {
  const { newController } = sessions();
  const logic = sessionLogic(newController());
  const parent = createActor(agentOf(logic)).start();
  await ask(parent, 'one');
  parent.stop();
  expect(await logic.settled()).toMatchObject([{ task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } }]);

  const controller = newController();
  const actor = createActor(sessionLogic(controller), { input: { input: null } }).start();
  await waitFor(actor, ({ session }) => session !== undefined);
  await controller.close();
  actor.send({ type: 'finish', exitCode: 4 });
  expect((await toPromise(createActor(logic, { snapshot: persisted(actor) }).start())).task.exitCode).toBe(4);
});
