import { describe, expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { collect, setUp as setUpController, withProvider } from './set-up.js';

const minute = 60_000;
const request = { id: 'chat', input: null, deadlineMs: 60 * minute };
const secret = 'hunter2-hunter2';

/** `sleep N` takes N minutes, `touch PATH` writes a file, and `echo` prints its arguments. */
function setUp(fake = {}, options = {}) {
  const ran = [];
  const command = ({ argv: [name, ...words] }) => {
    ran.push([name, ...words].join(' '));
    if (name === 'sleep') return { durationMs: words[0] * minute };
    return name === 'touch' ? { files: { [words[0]]: 'work' } } : { stdout: words.join(' ') };
  };
  const context = setUpController({ command, ...fake }, { secrets: () => secret, ...options });
  const calls = () => Object.values(context.backend.world().calls).reduce((sum, count) => sum + count, 0);
  return { ...context, ran, calls, later: (minutes) => sleep(context.clock, minutes * minute) };
}

const verified = { cleanup: { status: 'verified' }, usage: { reservation: { status: 'released' } } };

describe('a parked session', () => {
  test('outlives the controller that opened it, and another finishes it', async () => {
    const { controller, another } = setUp();
    const first = await controller.open({ ...request, artifacts: ['fix.patch'] });
    await first.exec(['touch', 'fix.patch']);
    await controller.close();

    const second = await another().attach('chat');
    expect(`${await second.readFile('fix.patch')}`).toBe('work');
    expect(await second.finish({ result: { turns: 2 } })).toMatchObject({
      ...verified,
      task: { outcome: 'success', result: { turns: 2 }, commands: 1, parked: false },
      artifacts: { status: 'complete' },
    });
  });

  test('holds no lease, makes no call, is not stuck, and is left alone by cleanup', async () => {
    const { controller, another, store, calls, later } = setUp();
    await controller.open(request);
    const [before, { seq, lease }] = [calls(), await store.head('chat')];
    await later(59);
    expect([calls(), lease]).toEqual([before, null]);
    expect(await collect(controller.list({ stuck: true }))).toEqual([]);
    expect(await another().cleanup()).toMatchObject({ ok: true, records: [], skipped: [] });
    expect(await another().cleanup({ runId: 'chat' })).toMatchObject({ ok: true });
    expect((await store.head('chat')).seq).toBe(seq);
  });

  test('is joined by every open of its id, and refused to another request', async () => {
    const { controller, another, backend } = setUp();
    await Promise.all([controller.open(request), another().open(request), controller.open(request)]);
    await another().open(request);
    expect(backend.world()).toMatchObject({ executions: 1, alive: { host: 1 } });
    await expect(controller.open({ ...request, idleMs: minute })).rejects.toThrow(/different request/);
  });

  test('is cancelled from any process', async () => {
    const { controller, another } = setUp();
    const session = await controller.open(request);
    expect(await another().cancel('chat')).toMatchObject({ ...verified, task: { outcome: 'cancelled', reason: null } });
    await expect(session.exec(['echo'])).rejects.toThrow('Session chat has ended (cancelled)');
    expect(session.signal.aborted).toBe(true);
  });

  test('aborts its signal once its controller has cancelled it, or a command has met its end', async () => {
    const { controller, another, later } = setUp();
    const [own, other] = [await controller.open(request), await another().attach('chat')];
    const running = other.exec(['sleep', '2']).catch(() => {});
    await later(1);
    await controller.cancel('chat');
    expect(own.signal.aborted).toBe(true);
    await running;
    expect(other.signal.aborted).toBe(true);
  });

  test('is attached with the same few reads after many commands', async () => {
    const { controller, another, store } = setUp();
    const session = await controller.open(request);
    for (let count = 0; count < 300; count++) await session.exec(['echo']);
    let events = 0;
    async function read(...args) {
      const rows = await store.read(...args);
      events += rows.length;
      return rows;
    }
    const counting = new Proxy(store, {
      get: (_, name) => (name === 'read' ? read : (store[name]?.bind?.(store) ?? store[name])),
    });
    const attached = await another({ store: counting }).attach('chat');
    await attached.exec(['echo']);
    expect(events).toBeLessThan(150);
    expect((await attached.finish()).task.commands).toBe(301);
    expect(await controller.audit()).toMatchObject({ ok: true });
  });

  test('needs a host that has sessions, while a function task does not', async () => {
    const { another, backend } = setUp();
    const older = another({ backend: withProvider(backend, 'host', () => ({ sessions: undefined })) });
    await expect(older.open(request)).rejects.toThrow(/sessions/);
    expect(backend.world().created.host).toBe(0);
    expect((await older.run({ ...request, task: ({ exec }) => exec(['echo']) })).task.outcome).toBe('success');
    await expect(older.attach('chat')).rejects.toThrow('Run chat is no session');
  });

  test('that cannot start says why, and leaves nothing', async () => {
    const { controller } = setUp({ faults: [{ on: 'host.create', fault: 'refused' }] });
    await expect(controller.open(request)).rejects.toThrow(/sandbox-unavailable/);
    expect(await controller.record('chat')).toMatchObject(verified);
  });

  test.each(['response-lost', 'hang'])('opens through a %s start', async (fault) => {
    const { controller, backend } = setUp({ faults: [{ on: 'host.execute', fault }] });
    expect((await (await controller.open(request)).finish()).task.outcome).toBe('success');
    expect(backend.world().executions).toBe(1);
  });
});

describe('a command', () => {
  test('runs once, however many processes send its id', async () => {
    const { controller, another, ran } = setUp();
    const handles = [await controller.open(request), await another().attach('chat')];
    const send = (handle) => handle.exec(['echo', 'hi'], { id: 'step-1' });
    const results = [...(await Promise.all(handles.map(send))), await send(handles[0])];
    expect(results.map(({ stdout }) => stdout)).toEqual(['hi', 'hi', 'hi']);
    expect(ran).toEqual(['echo hi']);
    await expect(handles[1].exec(['echo', 'bye'], { id: 'step-1' })).rejects.toThrow(/another command/);
    expect((await handles[1].finish()).task).toMatchObject({ outcome: 'success', commands: 1 });
  });

  test.each(['response-lost', 'request-lost', 'unavailable', 'hang'])('survives a %s call', async (fault) => {
    const { controller, ran } = setUp({ faults: [{ on: 'host.exec', fault }] });
    const session = await controller.open(request);
    expect(await session.exec(['echo', 'hi'])).toMatchObject({ exitCode: 0, stdout: 'hi' });
    expect(ran).toEqual(['echo hi']);
    expect((await session.finish()).task).toMatchObject({ outcome: 'success', errors: [{ call: 'exec' }] });
  });

  test('runs as it was logged, though the caller changes its array', async () => {
    const { controller, ran } = setUp();
    const argv = ['echo', 'logged'];
    const running = (await controller.open(request)).exec(argv);
    argv[1] = 'changed';
    await running;
    expect(ran).toEqual(['echo logged']);
  });

  test('is ended if its stream of input fails, and cannot have both a stream and an id', async () => {
    const session = await setUp().controller.open(request);
    async function* broken() {
      yield 'a part';
      throw new Error('the disk broke');
    }
    await expect(session.exec(['sleep', '600'], { stdin: broken() })).rejects.toThrow(/input failed: the disk broke/);
    await expect(session.exec(['cat'], { id: 'a', stdin: broken() })).rejects.toThrow(/takes no "id"/);
    expect((await session.finish()).task.outcome).toBe('success');
  });

  test('is not sent unless it is logged', async () => {
    const { controller, store, ran } = setUp();
    const session = await controller.open(request);
    store.append = () => Promise.reject(new TypeError('disk full'));
    await expect(session.exec(['echo'])).rejects.toThrow();
    expect(ran).toEqual([]);
  });

  test('that times out or is aborted is a value, and the session goes on', async () => {
    const { controller, later } = setUp();
    const session = await controller.open(request);
    expect(await session.exec(['sleep', '9'], { timeoutMs: minute })).toMatchObject({ timedOut: true, exitCode: null });
    const abort = new AbortController();
    void later(1).then(() => abort.abort());
    expect(await session.exec(['sleep', '9'], { signal: abort.signal })).toMatchObject({
      timedOut: false,
      signal: 'SIGTERM',
    });
    expect((await session.finish()).task.outcome).toBe('success');
  });

  test('gets its input in the order of the calls', async () => {
    const { another, backend, later } = setUp();
    const arrived = [];
    const write = (_id, _command, bytes) =>
      later(bytes ? bytes.length / 10 : 0).then(() => void arrived.push(`${bytes}`));
    const slow = withProvider(backend, 'host', ({ sessions }) => ({ sessions: { ...sessions, write } }));
    const server = await (await another({ backend: slow }).open(request)).spawn(['sleep', '9']);
    await Promise.all([server.write('long'), server.write('a'), server.endInput()]);
    expect(arrived).toEqual(['long', 'a', 'null']);
  });

  test('whose controller closes goes on, and its result is there for the next', async () => {
    const { controller, another, later, ran } = setUp();
    const cutOff = (await controller.open(request)).exec(['sleep', '5'], { id: 'build' }).catch((error) => error);
    await later(1);
    await controller.close();
    expect(await cutOff).toMatchObject({ code: 'closed' });
    const session = await another().attach('chat');
    expect(await (await session.command('build')).wait()).toMatchObject({ exitCode: 0 });
    expect(ran).toEqual(['sleep 5']);
    await expect(session.command('other')).rejects.toMatchObject({ code: 'not-found' });
  });

  test.each([
    ['knows', () => secret],
    ['does not know', () => undefined],
  ])('leaves no secret in the log or the output of a process that %s it', async (_, secrets) => {
    const { controller, another } = setUp();
    await controller.open({ ...request, secrets: ['TOKEN'] });
    const session = await another({ secrets }).attach('chat');
    expect((await session.exec(['echo', secret])).stdout).toBe('***');
    await session.finish({ result: { said: secret } }).catch(() => session.finish());
    expect(JSON.stringify(await controller.events('chat'))).not.toContain(secret);
  });

  test("leaves no secret in the log that only a create's answer held", async () => {
    const { another, backend } = setUp();
    const once = withProvider(backend, 'host', ({ create }) => ({
      secrets: undefined,
      create: async (...args) => ({ ...(await create(...args)), secrets: { env: { KEY: secret } } }),
    }));
    const controller = another({ backend: once });
    const session = await controller.open(request);
    await session.exec(['echo', secret]);
    await expect(session.finish({ result: secret })).rejects.toThrow(/one-time secret/);
    expect(JSON.stringify(await controller.events('chat'))).not.toContain(secret);
  });

  test.each([
    [(session) => session.exec('ls'), /array of strings/],
    [(session) => session.exec(['ls'], { timeout: 5 }), /timeout/],
    [(session) => session.exec(['ls'], { timeoutMs: -1 }), /timeoutMs/],
    [(session) => session.exec(['ls'], { cwd: '../up' }), /\.\.\/up/],
    [(session) => session.exec(['ls'], { env: ['A=1'] }), /env/],
    [(session) => session.writeFile('a.json', { a: 1 }), /text or bytes/],
    [(session) => session.readFile('/etc/passwd'), /\/etc\/passwd/],
    [(session) => session.finish({ exitCode: 256 }), /0 to 255/],
    [(session) => session.finish({ result: 'x'.repeat(70_000) }), /64 KiB/],
    [(session) => session.finish({ result: 1n }), /JSON/],
  ])('with bad input is refused, and logs nothing: %s', async (call, message) => {
    const { controller, store } = setUp();
    const session = await controller.open(request);
    const { seq } = await store.head('chat');
    await expect(call(session)).rejects.toMatchObject({ code: 'bad-request', message: expect.stringMatching(message) });
    expect((await store.head('chat')).seq).toBe(seq);
  });
});

describe('idleness', () => {
  const idling = { ...request, idleMs: 10 * minute, checkpoint: 'always' };
  // Handles are watched in real time, which a virtual clock does not wait for.
  const patiently = { timeout: 30_000 };
  const idle = { ...verified, task: { outcome: 'cancelled', reason: 'idle' } };

  test('is ended by a controller that holds a handle, with the work saved', async () => {
    const { controller, later } = setUp();
    const session = await controller.open(idling);
    await session.exec(['touch', 'notes']);
    await later(9);
    await session.listFiles();
    await later(9);
    expect(session.signal.aborted).toBe(false);
    await later(2);
    await expect.poll(() => controller.record('chat'), patiently).toMatchObject(idle);
    await expect.poll(() => session.signal.aborted, patiently).toBe(true);

    const resumed = await controller.open({ ...request, id: 'chat-2', input: { fromRun: 'chat' } });
    expect(`${await resumed.readFile('notes')}`).toBe('work');
  });

  test('needs no timer if the deadline comes first, which Node would fire each millisecond for a huge idleMs', async () => {
    const { another, clock } = setUp();
    const periods = [];
    function every(ms) {
      periods.push(ms);
      return () => {};
    }
    const controller = another({ clock: { now: () => clock.now(), after: (...args) => clock.after(...args), every } });
    await (await controller.open({ ...request, idleMs: Number.MAX_SAFE_INTEGER })).exec(['echo']);
    expect(Math.max(...periods)).toBeLessThan(2 ** 31);
  });

  test('is stuck with no such controller, until cleanup ends it', async () => {
    const { controller, another, later } = setUp();
    await controller.open(idling);
    await controller.close();
    await later(11);
    expect(await collect(another().list({ stuck: true }))).toHaveLength(1);
    expect(await another().cleanup({ dryRun: true })).toMatchObject({ ok: false, failed: [] });
    expect(await another().cleanup()).toMatchObject({ ok: true, records: [idle] });
  });

  test('waits for a command, even one whose caller is gone, and not for a server', async () => {
    const { controller, another, later } = setUp();
    const session = await controller.open(idling);
    await session.spawn(['sleep', '600'], { id: 'server' });
    void session.exec(['sleep', '25'], { id: 'build' }).catch(() => {});
    await later(1);
    // A refused command changes neither.
    for (const id of ['server', 'build'])
      await expect(session.exec(['echo'], { id })).rejects.toThrow(/another command/);
    await controller.close();
    const watcher = another();
    await watcher.attach('chat');
    await later(23);
    expect(await watcher.cleanup()).toMatchObject({ ok: true });
    expect((await watcher.record('chat')).task.parked).toBe(true);
    await later(12);
    await expect.poll(() => watcher.record('chat'), patiently).toMatchObject(idle);
  });
});

describe('the end of a session', () => {
  test('keeps the first verdict, whoever repeats it', async () => {
    const { controller, another } = setUp();
    const handles = [await controller.open(request), await another().attach('chat')];
    const [failed, again] = await Promise.all([handles[0].finish({ exitCode: 3 }), handles[1].finish({ exitCode: 3 })]);
    expect(failed).toMatchObject({ ...verified, task: { reason: 'exit-code', exitCode: 3 } });
    expect([again, await (await another().attach('chat')).finish()]).toEqual([failed, failed]);
  });

  test.each(['unavailable', 'response-lost', 'request-lost', 'hang'])('survives a %s finish', async (fault) => {
    const { controller } = setUp({ faults: [{ on: 'host.finish', fault }] });
    expect(await (await controller.open(request)).finish()).toMatchObject({
      ...verified,
      task: { outcome: 'success' },
    });
  });

  test('is a timeout at the deadline, even if a pass comes later', async () => {
    const { controller, another, later } = setUp();
    await controller.open(request);
    await controller.close();
    await later(61);
    const late = await another().attach('chat');
    expect(await late.finish()).toMatchObject({ ...verified, task: { outcome: 'failure', reason: 'timeout' } });
  });

  test("is the platform's loss, at once, when a call finds the host gone", async () => {
    const { controller, clock } = setUp({ faults: [{ on: 'host.exec', fault: 'vanished' }] });
    const [session, startedAt] = [await controller.open(request), clock.now()];
    await expect(session.exec(['echo'])).rejects.toThrow(/platform-loss/);
    expect(await session.finish()).toMatchObject({ ...verified, task: { outcome: 'unresolved' } });
    expect(clock.now() - startedAt).toBeLessThan(minute);
  });

  test("keeps its commands' output with the run", async () => {
    const { controller } = setUp();
    const session = await controller.open(request);
    await session.exec(['echo', 'built']);
    await session.finish();
    expect(`${Buffer.from(await controller.output('chat'))}`).toBe('built');
  });
});
