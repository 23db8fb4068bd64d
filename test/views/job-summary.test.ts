import fc from 'fast-check';
import { expect, test } from 'vitest';
import { recordOf } from '../../projections/completion.js';
import { simulate } from '../../verify/simulate.js';
import { jobSummary } from '../../views/index.js';
import { eventsOf, phasedRun, refusedAfterOutage, replaced, runSaying } from './runs.js';

test('a green task does not hide an open host, and the summary says what to run', async () => {
  const summary = jobSummary(recordOf(await eventsOf('cleanup-fails')));
  expect(summary).toContain('### closeout run `cleanup-fails`: ! **needs reconciliation**');
  expect(summary).toContain('| Task | ✓ success | exit 0 after 5s |');
  expect(summary).toContain('| `closeout cleanup cleanup-fails` | host |');
  expect(summary.match(/^\| (key|host|runner) \|/m)[1]).toBe('host');
});

test('an error that was resolved stays, beside what resolved it', async () => {
  const summary = jobSummary(recordOf(await eventsOf('runner-unknown-resolved')));
  expect(summary).toMatch(/\| runner inspect \|.*`503 service unavailable` \| `resource.seenAbsent` at /);
});

test('the summary names the failed phase, why a task never started, and the newest error first', async () => {
  const [phased, refused, leaked] = [await phasedRun(), await eventsOf('create-refused'), await refusedAfterOutage()];
  expect(jobSummary(recordOf(phased))).toContain('Failed phase: `test`');
  expect(jobSummary(recordOf(refused))).toContain('Cause: `create failed: 403 forbidden`');
  expect(
    jobSummary(recordOf(leaked))
      .match(/`.*?[45]03/g)
      .map((text) => text.slice(-3))
      .slice(0, 3),
  ).toEqual(['403', '403', '503']);
});

test('a restore that fails comes with the command for doing it by hand', async () => {
  const faults = [{ on: 'staging.restore', fault: 'refused' }];
  const { record } = await simulate({ providers: { staging: { shared: true } }, faults });
  expect(jobSummary(record)).toContain(`| staging | \`${record.cleanup.resources.staging.manualRestore}\` |`);
});

/** What GitHub would read as Markdown: cells are split first, and a code span ends at a run of as many backticks. */
function markupOf(markdown) {
  const cells = (line) => (line.startsWith('|') ? line.split(/(?<=(?<!\\)(?:\\\\)*)\|/) : [line]);
  const span = /(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)/g;
  return markdown.split(/[\r\n]/).map((line) => cells(line).map((cell) => cell.replace(span, 'CODE')));
}

const run = await runSaying('SAID');
function summarySaying(text) {
  const record = recordOf(replaced(run, 'SAID', text));
  return jobSummary({ ...record, task: { ...record.task, detail: text } });
}

test("users' text never becomes markup, a cell or a line", () => {
  const unit = fc.constantFrom('`', '``', '|', '\\', '\n', '\r', ' ', '<img src=x>', '[a](b)', '@team', '**', '$', 'x');
  const harmless = markupOf(summarySaying('x'));
  fc.assert(
    fc.property(fc.string({ unit, minLength: 1 }), (text) => {
      fc.pre(text.trim() !== '');
      expect(markupOf(summarySaying(text))).toEqual(harmless);
    }),
    { seed: 1, numRuns: 150 },
  );
  expect(summarySaying('a|b `c` é')).toContain('| `` a\\|b `c` é `` |');
});

test('the largest of records stays under 1 MiB, keeps what is missing, and says what it left out', () => {
  const record = recordOf(replaced(run, 'SAID', '\u0001'.repeat(2000)));
  const { host } = record.cleanup.resources;
  const [item] = record.artifacts.items;
  const lost = { ...item, path: 'lost.xml', status: 'missing', reason: 'not-found' };
  const summary = jobSummary({
    ...record,
    artifacts: { ...record.artifacts, items: [...Array(99_999).fill({ ...item, detail: item.path }), lost] },
    cleanup: {
      ...record.cleanup,
      resources: Object.fromEntries(Array.from({ length: 500 }, (_, n) => [`r${n}`, host])),
    },
  });
  expect(Buffer.byteLength(summary)).toBeLessThan(2 ** 20);
  expect(summary).toContain('| `lost.xml` | ✗ **not found** |');
  expect(summary).toContain('And 99950 more');
});
