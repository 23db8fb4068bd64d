import { expect, test } from 'vitest';
import { sleep } from '../../util/clock.js';
import { injectFaults } from '../../verify/testing/index.js';
import { request, setUp } from './set-up.js';

test('an outage with 200 open runs makes a handful of calls and one alert, and other scopes carry on', async () => {
  const alerts = [];
  const faults = [{ on: 'runner.read', fault: 'unavailable', times: 'always' }];
  const { controller, backend } = setUp({ faults }, { maxCallsPerScope: 8, onAlert: (alert) => alerts.push(alert) });
  const records = await Promise.all(
    Array.from({ length: 200 }, () => controller.run({ ...request, maxOutputBytes: 0 })),
  );

  expect(new Set(records.map(({ phase }) => phase))).toEqual(new Set(['needs-reconciliation']));
  expect(backend.world().alive).toEqual({ key: 0, host: 0, runner: 200 });
  expect(backend.world().calls['runner.inspect']).toBeLessThan(30);
  expect(alerts.map(({ scope, records }) => [scope, records.length])).toEqual([['fake:runner', 200]]);

  backend.heal();
  expect((await controller.cleanup()).ok).toBe(true);
  expect(backend.world().alive.runner).toBe(0);
});

test('no more calls than the cap are out at once in a scope', async () => {
  const { another, backend } = setUp();
  let [out, most] = [0, 0];
  const create = async (...args) => {
    most = Math.max(most, ++out);
    return backend.providers.key.create(...args).finally(() => out--);
  };
  const controller = another({
    maxCallsPerScope: 3,
    backend: { ...backend, providers: { ...backend.providers, key: { ...backend.providers.key, create } } },
  });
  await Promise.all(Array.from({ length: 20 }, () => controller.run(request)));
  expect(most).toBe(3);
});

test("several busy resources do not hold back other runs' calls", async () => {
  const { controller } = setUp({ faults: [{ on: 'runner.delete', fault: 'busy', times: 15 }] });
  const records = await Promise.all(Array.from({ length: 10 }, () => controller.run(request)));
  const errors = records.flatMap(({ cleanup }) => cleanup.resources.runner.errors.map(({ message }) => message));
  expect(errors).toEqual(Array(15).fill('409 busy'));
});

test("another run's failure never counts as the last try at an only copy", async () => {
  const { controller, backend, clock, another } = setUp({
    faults: [{ on: 'host.readFile', fault: 'unavailable', times: 'always' }],
  });
  await Promise.all(Array.from({ length: 6 }, () => controller.run(request)));
  await sleep(clock, 1_000_000);
  backend.heal();
  const faulty = injectFaults(backend, [{ on: 'host.readFile', fault: 'rate-limited', ms: 2000 }]);
  const { records } = await another({ backend: faulty, maxCallsPerScope: 1 }).cleanup();
  expect(records.map(({ artifacts }) => artifacts.status).sort()).toEqual([...Array(5).fill('complete'), 'missing']);
});
