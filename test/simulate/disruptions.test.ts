import { expect, test } from 'vitest';
import { simulate } from '../../verify/simulate.js';
import { simulateStrictly } from '../../verify/strictly.js';

const none = { key: 0, host: 0, runner: 0 };

async function play(scenario) {
  const simulation = await simulateStrictly(scenario);
  expect(simulation.violations).toEqual([]);
  return { ...simulation, types: simulation.events.map(({ type }) => type) };
}

test.each([
  [undefined, true],
  [10_000, false],
])('after a shutdown with a grace of %s, a cleanup closes what is left', async (graceMs, isResumed) => {
  const { record, world, types } = await play({ meanwhile: [{ do: 'shutdown', atMs: 1000, graceMs }] });
  expect([record.task.outcome, world.alive, types.includes('run.resumed')]).toEqual(['success', none, isResumed]);
});

test('a shutdown with more runs than the gate admits loses none', async () => {
  const { world } = await play({ runs: 40, latenciesMs: [100], meanwhile: [{ do: 'shutdown', atMs: 50 }] });
  expect([world.executions, world.alive]).toEqual([40, none]);
});

test('a resume that a shutdown cuts short gives no record of a run that is still under way', async () => {
  const { record } = await play({
    runs: 2,
    faults: [
      { on: 'host.execute', fault: 'crash-before', times: 2, after: 1, ms: 15 },
      { on: 'key.read', fault: 'hang', times: 2, after: 2, ms: 120_000 },
    ],
    meanwhile: [{ do: 'shutdown', atMs: 98_180, graceMs: 100, awayMs: 60_000 }],
  });
  expect(record.cleanup.status).toBe('verified');
});

test('a silent host that began to wait for another resource during a long pause is still asked once more', async () => {
  const { types } = await play({
    providers: { host: { deleteAfter: ['key'] } },
    faults: [
      { on: 'host.execute', fault: 'rate-limited', ms: 3_600_000 },
      { on: 'key.inspect', fault: 'rate-limited', ms: 3_600_000 },
    ],
    afterwards: [{ do: 'abandon-artifacts' }, { do: 'converge' }],
  });
  expect(types.slice(types.indexOf('resource.deferred'))).toContain('task.answeredLate');
});

test('a resource that a resolve has uncovered still waits for its deleteAfter', async () => {
  const alone = { tries: 2, idempotentCreate: true, dependsOn: [] };
  const { record } = await play({
    request: { lifetimeMs: 20_000_000 },
    providers: { runner: null, key: { ...alone, createWindowMs: 900_000, deleteAfter: ['host'] }, host: alone },
    faults: [
      { on: 'key.create', fault: 'response-lost' },
      { on: 'key.create', fault: 'rate-limited', ms: 3_600_000 },
      { on: 'host.delete', fault: 'unavailable', times: 'always' },
    ],
    afterwards: [{ do: 'wait', ms: 3_700_000 }, { do: 'resolve-attempt' }, { do: 'cleanup' }],
  });
  expect(record.cleanup.resources.key.waitingFor).toEqual(['host']);
});

test('a driver rides out a short outage that loses the answer to a commit', async () => {
  const { record, types } = await play({
    meanwhile: [{ do: 'store-outage', atMs: 4000, ms: 2000, losesAnswer: true }],
  });
  expect([record.phase, types.includes('run.resumed')]).toEqual(['complete', false]);
});

test('a long outage leaves a run open, until an operator cleans it up', async () => {
  const meanwhile = [{ do: 'store-outage', atMs: 4000, ms: 600_000 }];
  expect((await play({ meanwhile })).world.alive.host).toBe(1);
  expect((await play({ meanwhile, afterwards: [{ do: 'converge' }] })).world.alive).toEqual(none);
});

test("one controller joins and cancels another's run, and it replays exactly", async () => {
  const meanwhile = [
    { do: 'join', atMs: 500, by: 2 },
    { do: 'cancel', atMs: 1000, by: 2 },
  ];
  const { record, types, events } = await play({ controllers: 2, meanwhile });
  expect([record.task.outcome, types.includes('run.resumed')]).toEqual(['cancelled', false]);
  expect((await play({ controllers: 2, meanwhile })).events).toEqual(events);
});

test('a teardown goes on while the clock is an hour behind', async () => {
  const { record } = await play({
    faults: [{ on: 'host.delete', fault: 'unavailable' }],
    meanwhile: [{ do: 'set-clock', atMs: 1000, offsetMs: -3_600_000 }],
  });
  expect(record.phase).toBe('complete');
  expect(Date.parse(record.updatedAt) - Date.parse(record.requestedAt)).toBeLessThan(60_000);
});

test("nonsense is an unknown failure, and an adapter's quotation of a secret is masked", async () => {
  const { record } = await play({
    request: { secrets: ['TOKEN'] },
    providers: { key: { rereadableSecret: true } },
    quotesSecrets: true,
    nonsense: [{ on: 'key.inspect', answer: 'nothing' }],
    faults: [{ on: 'key.delete', fault: 'busy' }],
  });
  expect(record.cleanup.resources.key.errors).toMatchObject([
    { kind: 'unknown', message: expect.stringContaining('malformed') },
    { message: '409 busy (with *** and ***)' },
  ]);
});

test.each(['throw', 'reject'])(
  "hooks that %s change nothing, and a function's own throw fails its task",
  async (hooks) => {
    const { record, types } = await play({ hooks, task: { commands: 1, throws: true } });
    expect([record.task.outcome, record.cleanup.status, types.includes('task.threw')]).toEqual([
      'failure',
      'verified',
      true,
    ]);
  },
);

test.each([
  [{ meanwhile: [{ do: 'cancel', atMs: 1, by: 2 }] }, /"controllers" is only 1/],
  [{ meanwhile: [{ do: 'join', atMs: 1, run: 2 }] }, /"runs" is only 1/],
  [{ nonsense: [{ on: 'key.secrets', answer: 'text' }] }, /"key.secrets" is not a call/],
  [{ task: { throws: true } }, /only a task with commands/],
])('%j is refused', async (scenario, message) => {
  await expect(simulate(scenario)).rejects.toThrow(message);
});
