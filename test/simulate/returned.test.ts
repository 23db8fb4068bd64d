import { expect, test } from 'vitest';
import { createController } from '../../dist/index.js';
import { simulate } from '../../dist/verify/index.js';

async function violationsOf(scenario, wrap) {
  const create = (options) => {
    const controller = createController(options);
    return { ...controller, ...wrap(controller) };
  };
  const { violations } = await simulate(scenario, { createController: create });
  return violations.map(({ invariant, message }) => `${invariant}: ${message}`);
}

const changing = (change) => (controller) => ({ run: (...args) => controller.run(...args).then(change) });
const leaks = { faults: [{ on: 'host.delete', fault: 'refused', times: 'always' }] };

test.each([
  [
    'always claims success',
    { task: { exitCode: 1 } },
    changing((record) => ({ ...record, task: { ...record.task, outcome: 'success' } })),
    'task.outcome: expected "failure", got "success"',
  ],
  [
    'hides a failed cleanup',
    leaks,
    changing((record) => ({ ...record, cleanup: { ...record.cleanup, status: 'verified' } })),
    'cleanup.status: expected "unresolved", got "verified"',
  ],
  ['returns nothing', {}, changing(() => {}), 'run of run-1 returned no record'],
  [
    "returns another run's record",
    { runs: 2 },
    (controller) => changing(() => controller.record('run-1'))(controller),
    'run of run-2 returned a record of run-1',
  ],
  [
    'ignores a cancel',
    { meanwhile: [{ do: 'cancel', atMs: 1000 }] },
    (controller) => ({ cancel: controller.record }),
    'cancel of run-1 returned before the run was closed or at rest',
  ],
])('a service that %s is caught', async (_, scenario, wrap, message) => {
  const violations = await violationsOf(scenario, wrap);
  expect(violations).toEqual([expect.stringMatching(/^returns-the-truth: /)]);
  expect(violations[0]).toContain(message);
});

test('a service may add to a record, and give its runs ids of its own', async () => {
  const outward = (record) => ({ ...record, runId: record.runId.replace('team.', ''), link: '/runs' });
  const wrap = (controller) => ({
    run: (request, more) => controller.run({ ...request, id: `team.${request.id}` }, more).then(outward),
    record: (id) => controller.record(`team.${id}`).then(outward),
    events: (id) => controller.events(`team.${id}`),
  });
  expect(await violationsOf({ runs: 2 }, wrap)).toEqual([]);
});
