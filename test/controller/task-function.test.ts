import { expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { request, setUp, withProvider } from './set-up.js';

const { argv, ...base } = request;
const run = (context, task, more = {}) => context.controller.run({ ...base, task, ...more });
const oneCommand = ({ exec }) => exec(['true']);
const platformLoss = { outcome: 'unresolved', reason: 'platform-loss', retryable: true, threw: false };

test.each([[undefined], [true], [0], [{ exitCode: 0, signal: null }]])('returning %j is a success', async (value) => {
  expect((await run(setUp(), async () => value)).task.outcome).toBe('success');
});

test.each([
  ['failed'],
  [''],
  [null],
  [{ ok: false }],
  [{}],
  [[]],
  [Number.NaN],
  [256],
  [-1],
  [{ exitCode: '0' }],
  [{ exitCode: 0, signal: 'SIGKILL' }],
])('returning %j is a failure', async (value) => {
  expect((await run(setUp(), async () => value)).task).toMatchObject({
    reason: 'exit-code',
    exitCode: 1,
    threw: false,
  });
});

test("a function's own throw is its failure", async () => {
  const { task } = await run(setUp(), () => Promise.reject(new Error('no idea')));
  expect(task).toMatchObject({ reason: 'exit-code', exitCode: 1, threw: true, detail: 'no idea', retryable: false });
});

test.each(['unavailable', 'refused', 'request-lost', 'response-lost', 'hang'])(
  'a pass survives one %s finish',
  async (fault) => {
    const record = await run(setUp({ faults: [{ on: 'host.finish', fault }] }), oneCommand, { deadlineMs: 600_000 });
    expect(record).toMatchObject({ phase: 'complete', task: { errors: [{ call: 'finish' }] } });
    expect(Date.parse(record.updatedAt) - Date.parse(record.requestedAt)).toBeLessThan(70_000);
  },
);

test.each([
  ['a finish that never gets through', { on: 'host.finish', fault: 'unavailable', times: 'always' }],
  ['a finish that is put off past the deadline', { on: 'host.finish', fault: 'rate-limited', ms: 80_000 }],
  ['a session whose opening gets no answer', { on: 'host.execute', fault: 'response-lost' }],
  ['an uncaught 503 from exec', { on: 'host.exec', fault: 'unavailable' }],
])("%s is neither the task's failure nor its timeout", async (_, fault) => {
  expect(await run(setUp({ faults: [fault] }), oneCommand)).toMatchObject({
    task: platformLoss,
    cleanup: { status: 'verified' },
  });
});

test("the platform's error is recognised inside the function's own, and the run is retried", async () => {
  const context = setUp({ faults: [{ on: 'host.exec', fault: 'unavailable' }] });
  const task = (sandbox) => oneCommand(sandbox).catch((cause) => Promise.reject(new Error('tool failed', { cause })));
  expect(await run(context, task, { id: 'job', retry: true })).toMatchObject({ attempt: 2, phase: 'complete' });
  expect((await context.controller.record('job')).task.errors).toMatchObject([{ call: 'exec', kind: 'try-later' }]);
  expect(context.backend.world().calls['host.inspect']).toBe(5);
});

test("the platform's error is recognised inside an AggregateError", async () => {
  const context = setUp({ faults: [{ on: 'host.exec', fault: 'unavailable' }] });
  expect((await run(context, (sandbox) => Promise.any([oneCommand(sandbox)]))).task).toMatchObject(platformLoss);
});

test('a function that recovers from a 503 still passes', async () => {
  const context = setUp({ faults: [{ on: 'host.exec', fault: 'unavailable' }] });
  expect((await run(context, (sandbox) => oneCommand(sandbox).catch(() => oneCommand(sandbox)))).phase).toBe(
    'complete',
  );
});

test('a host that is deleted while the function waits ends the task at once, and aborts its signal', async () => {
  const context = setUp();
  const { clock, backend } = context;
  let waitedMs = Infinity;
  const task = async ({ signal }) => {
    await sleep(clock, 100_000);
    await backend.providers.host.delete('host-1', '1');
    const since = clock.now();
    await sleep(clock, 600_000, signal);
    waitedMs = clock.now() - since;
  };
  const record = await run(context, task, { deadlineMs: 1_800_000, maxOutputBytes: 0 });
  expect(record.task).toMatchObject({ ...platformLoss, trusted: true });
  expect(record.task.errors[0]).toMatchObject({ call: 'report' });
  expect(waitedMs).toBeLessThan(1000);
});

test('a pass that reached the host stands, though the controller died before the answer', async () => {
  const { another, backend, clock } = setUp({ faults: [{ on: 'host.finish', fault: 'hang' }] });
  const first = another();
  const { runId } = await first.start({ ...base, task: oneCommand });
  await sleep(clock, 1000);
  await first.close();
  expect((await another().resume(runId)).phase).toBe('complete');
  expect(backend.world().calls['host.finish']).toBe(1);
});

test('exec refuses an option that it does not have', async () => {
  const { task } = await run(setUp(), ({ exec }) => exec(['true'], { timeout: 1 }));
  expect(task).toMatchObject({
    threw: true,
    commands: 0,
    detail: expect.stringContaining('no option called "timeout"'),
  });
});

test.each([
  [{ integrityFailed: true }, 'integrity'],
  [{ outOfMemory: true }, 'killed'],
])("%j is the task's own failure, also after a finish had to be repeated", async (facts, reason) => {
  const { backend, another } = setUp({ faults: [{ on: 'host.finish', fault: 'unavailable' }] });
  const reporting = withProvider(backend, 'host', ({ interact }) => ({
    async interact(...args) {
      const session = await interact(...args);
      const finish = (code) =>
        session.finish(code).then(({ state, result }) => ({ state, result: { ...result, ...facts } }));
      return { ...session, finish };
    },
  }));
  const { task } = await run({ controller: another({ backend: reporting }) }, oneCommand);
  expect(task).toMatchObject({ outcome: 'failure', reason, retryable: false });
});
