import { expect, test } from 'vitest';
import { simulateStrictly } from '../../dist/verify/strictly.js';
import { runSeeded } from './seeded.js';

const shutdown = { do: 'shutdown', atMs: 1000 };
const outage = { do: 'store-outage', atMs: 4000, ms: 600_000 };
const quoting = { request: { secrets: ['TOKEN'] }, quotesSecrets: true };

const defects = [
  {
    name: 'a run with no driver passes for queued',
    edit: ['controller/log/history.ts', 'queuedUntil: schedule?.queuedUntil ?? null', 'queuedUntil: Infinity'],
    scenario: { meanwhile: [shutdown] },
    caught: 'nothing-hidden: run-1 is open, has no driver, and is not listed as stuck',
  },
  {
    name: 'a cleanup takes no last look',
    edit: ['controller/operations/cleanup.ts', "!== 'stuck') continue", ') continue'],
    scenario: {
      controllers: 2,
      latenciesMs: [400],
      meanwhile: [
        { do: 'cleanup', atMs: 4000, by: 2 },
        { ...shutdown, atMs: 4100, awayMs: 60_000 },
      ],
    },
    caught: 'nothing-hidden: cleanup is ok, and run-1 is stuck but called driven',
  },
  {
    name: 'a lease that could not be given up is kept',
    edit: ['controller/runtime/leases.ts', 'this.#unreleased.add(runId);', ''],
    scenario: { meanwhile: [outage] },
    caught: 'nothing-hidden: a controller holds run-1, and does not drive it',
  },
  {
    name: 'a later driver logs text that it cannot mask',
    edit: ['controller/task/secrets.ts', 'if (unknown !== undefined) return', 'if (false) return'],
    scenario: { ...quoting, losesSecrets: true, faults: [{ on: 'key.delete', fault: 'busy' }], meanwhile: [shutdown] },
    caught: /^no-secret-in-the-log: event \d+ of run-1 holds value-of-TOKEN$/,
  },
  {
    name: 'output is kept unmasked',
    edit: ['controller/task/output-pump.ts', 'createMasker(this.#run.secrets.values)', 'createMasker([])'],
    scenario: { quotesSecrets: true, providers: { runner: { oneTimeSecret: true } }, task: { output: 'started' } },
    caught: 'no-secret-in-the-log: the kept output of run-1 holds secret-of-runner-1',
  },
  {
    name: "a hook's rejection is not caught",
    edit: ['controller/runtime/hooks.ts', 'Promise.resolve(result).catch(onError)', 'Promise.resolve(result)'],
    scenario: { hooks: 'reject' },
    caught: 'no-unhandled-rejection: the hook failed',
  },
];

function violationsWith({ edit, scenario }) {
  const main = `import { simulateStrictly } from './verify/strictly.ts';
    console.log(JSON.stringify((await simulateStrictly(${JSON.stringify(scenario)})).violations));`;
  return runSeeded(main, [edit]);
}

test.for(defects)('a scenario fails when $name', async (defect) => {
  const found = (await violationsWith(defect)).map(({ invariant, message }) => `${invariant}: ${message}`);
  expect(found).toEqual([expect.stringMatching(defect.caught)]);
  expect((await simulateStrictly(defect.scenario)).violations, 'the shipped code passes it').toEqual([]);
});
