import { expect, test } from 'vitest';
import { simulate } from '../../dist/verify/index.js';

const apart = { providers: { key: { dependsOn: [] }, host: { dependsOn: [] }, runner: { dependsOn: [] } } };

test.each([[['runner', 'key', 'host']], [['host', 'runner', 'key']]])('creates are answered as %j', async (names) => {
  const { ok, events } = await simulate({ ...apart, order: names.map((name) => `${name}.create`) });
  expect(events.filter(({ type }) => type === 'resource.created').map(({ data }) => data.name)).toEqual(names);
  expect(ok).toBe(true);
});

test.each([
  [['key.create', 'host.stop', 'host.delete'], 'order[1]: host.stop was never called'],
  [[{ until: 'task.failed' }], 'order[0]: task.failed was never logged'],
])('the order %j cannot be played, and the scenario fails', async (order, mismatch) => {
  expect(await simulate({ order })).toMatchObject({ ok: false, mismatches: [mismatch], violations: [] });
});

test('a session takes its calls, and is finished with the exit code', async () => {
  const order = [{ until: 'task.parked' }, { do: 'exec' }, { until: 'task.commandEnded' }];
  expect(await simulate({ task: { session: {}, exitCode: 3 }, order })).toMatchObject({
    ok: true,
    record: { task: { outcome: 'failure', exitCode: 3, commands: 1 }, cleanup: { status: 'verified' } },
  });
});

test.each([
  [{ order: ['host.boot'] }, 'order[0]: "host.boot" is not a call'],
  [{ order: [{ on: 'host.delete', denied: true }] }, 'order[0]: only a create'],
  [{ order: [{ do: 'exec' }] }, 'order[0]: exec needs task.session'],
  [{ order: [{ do: 'dance' }] }, 'order[0]: must be a call'],
  [{ task: { session: {} }, runs: 2 }, 'task.session: a session takes no'],
])('%j is refused', async (scenario, message) => {
  await expect(simulate(scenario)).rejects.toThrow(message);
});
