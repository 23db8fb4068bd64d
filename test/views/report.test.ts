import { expect, test } from 'vitest';
import { recordOf } from '../../projections/completion.js';
import { simulate } from '../../verify/simulate.js';
import { htmlReport } from '../../views/index.js';
import { failureGroupsOf } from '../../views/report/failures.js';
import { eventsOf, longRun, replaced, scenarioNames } from './runs.js';

const runs = Object.fromEntries(await Promise.all(scenarioNames.map(async (name) => [name, await eventsOf(name)])));
const withoutScript = (html) => html.replace(/<script>.*<\/script>/s, '');

test('runs that need someone come first, then those under way, then the closed ones, newest first', () => {
  const newer = replaced(replaced(runs['no-faults'], 'no-faults', 'newer'), '2026-', '2027-');
  const html = htmlReport([runs['no-faults'], newer, runs['slow-delete'].slice(0, 10), runs['cleanup-fails']]);
  const order = [...html.matchAll(/id="run-(.*?)"/g)].map(([, id]) => id);
  expect(order).toEqual(['cleanup-fails', 'slow-delete', 'newer', 'no-faults']);
  expect(html).toContain('4 runs, 2 open');
});

test('every error in a record is shown, beside the resolution that the record gives it', () => {
  let seen = 0;
  for (const events of Object.values(runs)) {
    const record = recordOf(events);
    const regions = Object.entries({ task: record.task, artifacts: record.artifacts, ...record.cleanup.resources });
    const recorded = regions.flatMap(([region, { errors }]) =>
      errors.map(({ at, resolvedBy }) => `${region} ${at} ${resolvedBy?.type} ${resolvedBy?.at}`),
    );
    const shown = failureGroupsOf(events, record).flatMap(({ region, failures, resolution }) => {
      const by = events[resolution?.index];
      const failed = failures.flatMap(({ moments }) => moments.map(({ index }) => events[index]));
      return failed.filter(({ data }) => data.error).map(({ at }) => `${region} ${at} ${by?.type} ${by?.at}`);
    });
    expect(shown.sort(), record.runId).toEqual(recorded.sort());
    seen += shown.length;
  }
  expect(seen).toBeGreaterThan(20);
});

test('the reads that still saw a slow host stand beside the one that saw it gone', () => {
  const events = runs['slow-delete'];
  expect(failureGroupsOf(events, recordOf(events))).toMatchObject([
    { region: 'host', failures: [{ text: 'still present' }], resolution: { text: 'seen absent' } },
  ]);
});

test('a run can be reported after any of its events, and no value is left blank', () => {
  const events = runs['export-recovers'];
  const html = htmlReport([...events.map((_, index) => events.slice(0, index + 1)), ...Object.values(runs)]);
  expect(withoutScript(html)).not.toMatch(/\b(undefined|null|NaN)\b|\[object/);
});

test('a run that was written off is never called clean', () => {
  const html = htmlReport([runs['written-off']]);
  expect(html).toContain('What was written off may still exist');
  expect(html).not.toMatch(/verified|Nothing is left/);
});

test("the request's environment and the task's output stay out of the page", async () => {
  const { events } = await simulate({ request: { env: { MODE: 'from-env' } }, task: { output: 'from-output' } });
  expect(JSON.stringify(events)).toContain('from-env');
  expect(htmlReport([events])).not.toMatch(/from-env|from-output/);
});

test('no runs give a page that says so', () => {
  expect(htmlReport([])).toContain('0 runs, 0 open');
});

test('the page grows no faster than the runs and their events', async () => {
  const copies = (n) => Array.from({ length: n }, (_, i) => replaced(runs['no-faults'], 'no-faults', `run${i}`));
  expect(htmlReport(copies(100)).length).toBeLessThan(10 * htmlReport(copies(10)).length);
  expect(htmlReport([await longRun(4000)]).length).toBeLessThan(10 * htmlReport([await longRun(400)]).length);
});
