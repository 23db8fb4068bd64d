import { createInspector, type StatelyInspectionEvent } from '@statelyai/inspect';
import { expect, test, vi } from 'vitest';
import { type AnyActorRef, assign, createActor, sendTo, setup, toPromise, waitFor } from 'xstate';
import { type RunLogic, type RunSnapshot, runLogic } from '../../controller/actor/index.js';
import { systemClock } from '../../controller/runtime/system-clock.js';
import { runChart } from '../../core.js';
import { type FakeOptions, fakeBackend } from '../../fake-backend/index.js';
import { createController, type RunRecord, type RunRequest } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';

const request = { argv: ['task'], input: null };
const endless = { task: { durationMs: 600_000 } };
const cancelled = { task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } };
const nothing = { key: 0, host: 0, runner: 0 };

function setUp(options: Partial<FakeOptions> = {}) {
  const backend = fakeBackend({ clock: systemClock, latenciesMs: [0], task: { durationMs: 1 }, ...options });
  const store = memoryStore();
  const newController = () => createController({ backend, store, secrets: () => 'secret-value' });
  const controller = newController();
  return { backend, controller, newController, logic: runLogic(controller) };
}

function parentOf(run: RunLogic, input: RunRequest = request) {
  return setup({ types: { context: {} as { record?: RunRecord; error?: unknown } }, actors: { run } }).createMachine({
    context: {},
    initial: 'busy',
    states: {
      busy: {
        invoke: {
          id: 'run',
          src: 'run',
          input: () => input,
          onSnapshot: {},
          onDone: { target: 'over', actions: assign({ record: ({ event }) => event.output }) },
          onError: { target: 'over', actions: assign({ error: ({ event }) => event.error }) },
        },
        on: { cancel: { actions: sendTo('run', { type: 'cancel' }) }, leave: 'over' },
      },
      over: { type: 'final' },
    },
    output: ({ context }) => context,
  });
}

const running = (parent: AnyActorRef) =>
  waitFor(parent.getSnapshot().children.run, ({ context }) => context.regions.task === 'running');
const persisted = (actor: AnyActorRef) => JSON.parse(JSON.stringify(actor.getPersistedSnapshot()));

test('the snapshot shows each region as it moves, and a failed task is output', async () => {
  const { logic, controller } = setUp({ task: { durationMs: 1, exitCode: 3, output: 'hello' } });
  const actor = createActor(logic, { input: request });
  const hosts = new Set<string | undefined>();
  const events: unknown[] = [];
  let output = '';
  actor.subscribe(({ context }) => hosts.add(context.regions.host));
  actor.on('event', ({ event }) => events.push(event));
  actor.on('output', ({ chunk }) => (output += Buffer.from(chunk.bytes)));
  const record = await toPromise(actor.start());

  expect(record.task).toMatchObject({ outcome: 'failure', exitCode: 3 });
  expect(output).toBe('hello');
  const logged = await controller.events(actor.getSnapshot().context.runId);
  expect(events).toEqual(logged);
  const moves = logged.flatMap(({ transitions }) => transitions).filter(({ region }) => region === 'host');
  expect([...hosts]).toEqual([undefined, ...new Set(moves.flatMap(({ from, to }) => [from, to]))]);
});

test('a request that the controller refuses is the error of the actor', async () => {
  const { logic, backend } = setUp();
  const { error } = await toPromise(createActor(parentOf(logic, { argv: [] })).start());
  expect(error).toMatchObject({ name: 'CloseoutError', code: 'bad-request' });
  expect(backend.world().created).toEqual(nothing);
});

test('a cancel event ends with the record as output', async () => {
  const parent = createActor(parentOf(setUp(endless).logic)).start();
  await running(parent);
  parent.send({ type: 'cancel' });
  expect((await toPromise(parent)).record).toMatchObject(cancelled);
});

test.each([
  ['stopping the parent at once', async (parent: AnyActorRef) => parent.stop()],
  ['stopping the parent mid-task', (parent: AnyActorRef) => running(parent).then(() => parent.stop())],
  ['leaving the state', (parent: AnyActorRef) => running(parent).then(() => parent.send({ type: 'leave' }))],
])('%s cancels the run, and settled() waits for the cleanup', async (_, stop) => {
  const { logic, backend } = setUp(endless);
  await stop(createActor(parentOf(logic)).start());
  expect(await logic.settled()).toMatchObject([cancelled]);
  expect(backend.world().alive).toEqual(nothing);
  expect(await logic.settled()).toEqual([]);
});

test('each spawned actor has a run of its own', async () => {
  const { logic, backend } = setUp(endless);
  const fleet = setup({ actors: { run: logic } }).createMachine({
    context: ({ spawn }) => ({ runs: [1, 2, 3].map(() => spawn('run', { input: request })) }),
  });
  const parent = createActor(fleet).start();
  await vi.waitFor(() => expect(backend.world().executions).toBe(3), 60_000);
  parent.stop();
  expect(await logic.settled()).toMatchObject([cancelled, cancelled, cancelled]);
});

test('a parent that is restored after a restart joins its run, and never goes back in time', async () => {
  const { logic, controller, newController, backend } = setUp(endless);
  const first = createActor(parentOf(logic)).start();
  const { context } = await running(first);
  const snapshot = persisted(first);
  await controller.close();
  expect((await toPromise(first)).error).toMatchObject({ code: 'closed' });

  const second = createActor(parentOf(runLogic(newController())), { snapshot });
  const seqs: number[] = [];
  second.getSnapshot().children.run?.subscribe((child) => seqs.push(child.context.seq));
  second.start().send({ type: 'cancel' });

  expect((await toPromise(second)).record).toMatchObject({ runId: context.runId, ...cancelled });
  expect(Math.min(...seqs)).toBe(context.seq);
  expect(backend.world()).toMatchObject({ executions: 1, created: { host: 1 }, alive: nothing });
});

test('a snapshot from before the run was logged starts it once, however often it is restored', async () => {
  const { logic, backend } = setUp();
  const snapshot = persisted(createActor(parentOf(logic)));
  const restore = () => toPromise(createActor(parentOf(logic), { snapshot }).start());
  const [first, ...others] = [...(await Promise.all([restore(), restore()])), await restore()];

  expect(first?.record?.phase).toBe('complete');
  expect(others).toEqual([first, first]);
  expect(backend.world().executions).toBe(1);
});

test('a cancel that was persisted before it was logged still holds', async () => {
  const actor = createActor(setUp(endless).logic, { input: request }).start();
  actor.send({ type: 'cancel' });
  const snapshot = persisted(actor);
  expect(await toPromise(createActor(setUp(endless).logic, { input: request, snapshot }).start())).toMatchObject(
    cancelled,
  );
});

test('an interactive run that was never logged cannot be restored, and takes no run with a longer id', async () => {
  const { logic, controller } = setUp();
  await controller.run({ ...request, id: 'job-10' });
  const snapshot = persisted(createActor(parentOf(logic, { id: 'job-1', task: async () => true })));
  const { error } = await toPromise(createActor(parentOf(logic), { snapshot }).start());
  expect(error).toMatchObject({ code: 'not-found' });
});

test('the actor follows a retry', async () => {
  const { logic } = setUp({ faults: [{ on: 'host.handshake', fault: 'mismatch' }] });
  const actor = createActor(logic, { input: { ...request, id: 'job', retry: true } }).start();
  expect(await toPromise(actor)).toMatchObject({ attempt: 2, phase: 'complete' });
  expect(actor.getSnapshot().context).toMatchObject({ runId: 'job-retry', regions: { task: 'succeeded' } });
});

test('a restored actor whose host was lost meanwhile still gets the retry that it asked for', async () => {
  const { logic, controller, newController } = setUp({
    task: ({ runId }) => ({ durationMs: runId === 'job' ? 600_000 : 1 }),
    faults: [{ on: 'host.report', fault: 'vanished' }],
  });
  const first = createActor(parentOf(logic, { ...request, id: 'job', retry: true })).start();
  await running(first);
  const snapshot = persisted(first);
  await controller.close();

  const { record } = await toPromise(createActor(parentOf(runLogic(newController())), { snapshot }).start());
  expect(record).toMatchObject({ retryOf: 'job', phase: 'complete' });
});

test("a user's inspector gets the real chart and each event, and no value of a variable", async () => {
  const { logic, controller } = setUp();
  const sent: StatelyInspectionEvent[] = [];
  const { inspect } = createInspector({ send: (message) => sent.push(JSON.parse(JSON.stringify(message))) });
  const input = { ...request, id: 'job', argv: ['echo', 'argv-value'], env: { A: 'env-value' }, secrets: ['B'] };
  const parent = createActor(parentOf(logic, input), { inspect }).start();
  await vi.waitFor(
    () =>
      expect(sent).toContainEqual(expect.objectContaining({ snapshot: expect.objectContaining({ value: 'over' }) })),
    60_000,
  );

  expect(parent.getSnapshot().context.record?.phase).toBe('complete');
  const chart = sent.filter((message) => message.type === '@xstate.actor').find(({ name }) => name === 'job');
  expect(JSON.parse(chart?.definition ?? '').states.host.states.confirming.on).toHaveProperty(['host.seenAbsent']);
  const ofChart = sent.filter(({ sessionId }) => sessionId === chart?.sessionId);
  const steps = ofChart.filter((message) => message.type === '@xstate.snapshot').filter(({ event }) => 'seq' in event);
  expect(steps).toMatchObject(
    (await controller.events('job')).map(({ seq, transitions }) => ({
      event: { seq },
      snapshot: { value: Object.fromEntries(transitions.map(({ region, to }) => [region, to])) },
    })),
  );
  expect(JSON.stringify(sent)).not.toMatch(/env-value|secret-value/);
  // The record names the command, and nothing before it does.
  const firstRecord = sent.findIndex((message) => JSON.stringify(message).includes('"phase":"complete"'));
  expect(sent.findIndex((message) => JSON.stringify(message).includes('argv-value'))).toBe(firstRecord);
});

test("a snapshot has the value, matches and tags of the real chart's, also when it is restored", async () => {
  const { logic } = setUp({ faults: [{ on: 'runner.delete', fault: 'refused' }] });
  const actor = createActor(logic, { input: request });
  const snapshots: RunSnapshot[] = [];
  actor.subscribe((snapshot) => snapshots.push(snapshot));
  await toPromise(actor.start());
  const restored = createActor(logic, { input: request, snapshot: persisted(actor) }).getSnapshot();

  const answersOf = (snapshot: Pick<RunSnapshot, 'matches' | 'hasTag'>) => [
    snapshot.matches({ task: 'running', host: 'present' }),
    snapshot.matches({ task: 'running', host: 'gone' }),
    snapshot.hasTag('settled'),
    snapshot.hasTag('resting'),
  ];
  const [first, ...logged] = snapshots;
  expect([first?.value, first && answersOf(first)]).toEqual([{}, [false, false, false, false]]);
  for (const snapshot of [...logged, restored])
    expect(answersOf(snapshot)).toEqual(answersOf(runChart.resolveState({ value: snapshot.value, context: {} })));
  expect(logged.map(answersOf)).toContainEqual([true, false, false, false]);
  expect(answersOf(restored)).toEqual([false, false, true, true]);
});

test('each event is emitted under its own type', async () => {
  const actor = createActor(setUp().logic, { input: request });
  const names: string[] = [];
  actor.on('resource.created', ({ data }) => names.push(data.name));
  await toPromise(actor.start());
  expect(names).toEqual(['key', 'host', 'runner']);
});

test('with onClose: suspend, a parent that is saved on every snapshot outlasts several deploys', async () => {
  const { newController, backend } = setUp(endless);
  let snapshot: ReturnType<typeof persisted>;
  function deploy() {
    const controller = newController();
    const logic = runLogic(controller, { onClose: 'suspend' });
    const parent = createActor(parentOf(logic), { snapshot });
    parent.subscribe(() => (snapshot = persisted(parent)));
    return { controller, logic, parent };
  }
  // The first closes before the run is logged, the second has started it, and the third has resumed it.
  for (const awaited of [undefined, 'task.executeSent', 'task.seenRunning'] as const) {
    const { controller, logic, parent } = deploy();
    const heard = new Promise((resolve) => parent.getSnapshot().children.run?.on(awaited ?? '*', resolve));
    parent.start();
    if (awaited) await heard;
    await controller.close();
    expect(await logic.settled()).toEqual([]);
    expect(snapshot).toMatchObject({ status: 'active', value: 'busy' });
  }

  const { parent } = deploy();
  parent.start().send({ type: 'cancel' });
  expect((await toPromise(parent)).record).toMatchObject(cancelled);
  expect(backend.world()).toMatchObject({ executions: 1, created: { host: 1 }, alive: nothing });
});
