import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { simulate } from '../../verify/simulate.js';

const folder = new URL('../scenarios/', import.meta.url);
const load = (name) => JSON.parse(readFileSync(new URL(name, folder), 'utf8'));

test.each(readdirSync(folder).filter((name) => name.endsWith('.json')))(
  '%s gives its expected answer',
  async (name) => {
    const scenario = load(name);
    expect(Object.keys(scenario.expect)).not.toEqual([]);
    const { mismatches, violations } = await simulate(scenario);
    expect({ mismatches, violations }).toEqual({ mismatches: [], violations: [] });
  },
);

test('the observations that still saw a slow host stay in the record beside the last one, with their times', async () => {
  const { observations, attempts } = (await simulate(load('slow-delete.json'))).record.cleanup.resources.host;
  const deletedAt = Date.parse(attempts[1].at);
  const after = observations.filter(({ at }) => Date.parse(at) > deletedAt);
  const times = after.map(({ at }) => Date.parse(at) - deletedAt);

  expect(after.length).toBeGreaterThan(5);
  expect(after.map(({ saw }) => saw)).toEqual([...after.slice(1).map(() => 'present'), 'absent']);
  expect(times).toEqual([...new Set(times)].sort((a, b) => a - b));
  expect(times.at(-1)).toBeGreaterThanOrEqual(120_000);
});

test('an expectation that does not hold is named', async () => {
  const { ok, mismatches } = await simulate({
    task: { exitCode: 3 },
    expect: { record: { task: { outcome: 'success' } } },
  });
  expect(ok).toBe(false);
  expect(mismatches).toEqual(['record.task.outcome: expected "success", got "failure"']);
});

test.each([
  [{ faults: [{ on: 'host.craete', fault: 'busy' }] }, /"host.craete" is not a call/],
  [{ faults: [{ on: 'host.create', fault: 'corrupt' }] }, /corrupt cannot happen to host.create/],
  [{ fault: [] }, /Unrecognized key: "fault"/],
  [{ afterwards: [{ do: 'wait' }] }, /afterwards\[0\].ms/],
])('a mistake in a scenario is refused, and not run as if it had no fault: %j', async (scenario, message) => {
  await expect(simulate(scenario)).rejects.toThrow(message);
});
