import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { recordOf } from '../../projections/completion.js';
import { simulate } from '../../verify/simulate.js';
import { htmlReport } from '../../views/index.js';
import { commandLine } from '../../views/job.js';
import { plain } from '../../views/plain.js';
import { failureGroupsOf } from '../../views/report/failures.js';
import { lastLines } from '../../views/report/output.js';
import { setUp } from '../controller/set-up.js';
import { eventsOf, longRun, phasedRun, replaced, scenarioNames } from './runs.js';

const runs = Object.fromEntries(await Promise.all(scenarioNames.map(async (name) => [name, await eventsOf(name)])));
const withoutScript = (html) => html.replace(/<script>.*<\/script>/s, '');
/** What a reader sees, with the tags gone and the entities read. */
const textOf = (html) =>
  withoutScript(html)
    .replace(/<style>.*<\/style>|<[^>]*>/gs, ' ')
    .replace(/&(quot|#39|#10);/g, (_, name) => ({ quot: '"', '#39': "'", '#10': ' ' })[name])
    .replace(/\s+/g, ' ');
const shown = (events, options) => textOf(htmlReport([events], options));
const bytes = (text) => Buffer.from(text);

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
    const grouped = failureGroupsOf(events, record).flatMap(({ region, failures, resolution }) => {
      const by = events[resolution?.index];
      const failed = failures.flatMap(({ moments }) => moments.map(({ index }) => events[index]));
      return failed.filter(({ data }) => data.error).map(({ at }) => `${region} ${at} ${by?.type} ${by?.at}`);
    });
    expect(grouped.sort(), record.runId).toEqual(recorded.sort());
    seen += grouped.length;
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
  expect(html).toContain('The host was written off, and may still exist');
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

test('every run that did not pass says what broke and what to do, and no other does', () => {
  for (const [name, events] of Object.entries(runs)) {
    const { phase, task } = recordOf(events);
    const hasBroken = phase !== 'complete' && task.outcome !== 'cancelled';
    expect(/What broke .+ What to do [A-Za-z]/.test(shown(events)), name).toBe(hasBroken);
    expect(shown(events).includes('Nothing is left to clean up'), name).toBe(!hasBroken);
  }
});

test.each([
  ['create-refused', /never started Cause .*create failed: 403 forbidden/],
  ['create-unconfirmed', /may have been created.* Resource closeout-\w+-host by name.*--resolve-attempt/],
  ['export-fails', /so the host is kept Cause readFile failed 5 times: 503.* host-1 .*--abandon-artifacts/],
  ['host-changes-owner', /has another owner now Resource host-1 .*--write-off/],
  ['killed-without-exit-code', /was killed by SIGKILL .*closeout logs/],
  ['process-timeout', /timed out, at the deadline of 2m .*closeout logs/],
  ['artifact-is-a-symlink', /1 required artifact was not saved Not a plain file report.json .*--keep-links/],
  ['rate-limited-for-an-hour', /429 rate limited.* not before 2026-01-05 11:00:05 UTC/],
  ['cancelled', /Run cancelled ! cancelled .*It was cancelled/],
])('%s is explained before its four answers', (name, words) => {
  expect(shown(runs[name]).split(' Task ')[0]).toMatch(words);
});

test('an error from before a delete that was accepted is not given as the cause', async () => {
  const faults = [
    { on: 'host.delete', fault: 'unavailable' },
    { on: 'host.delete', fault: 'slow', ms: 3_600_000 },
  ];
  expect(shown((await simulate({ faults })).events)).toContain('Cause it is still there 5 minutes after a delete');
});

test('each phase says how it ended', async () => {
  expect(shown(await phasedRun())).toContain(
    'install ✓ passed make install 1s build ✓ passed make build 1s test ✗ failed make test 1s deploy … not run',
  );
});

test('a command is quoted so that a shell reads back the same arguments', () => {
  const unit = fc.constantFrom(...'a=;\'"$`\\!*~# \n\t\x1b7é😀\u202e{,}');
  const argvs = [['a;b', "it's", ''], ...fc.sample(fc.array(fc.string({ unit }), { minLength: 1 }), { seed: 1 })];
  const lines = argvs.map(commandLine);
  const read = execFileSync('bash', ['-c', lines.map((line) => `printf '%s\\0' ${line}`).join('\n')]);
  expect(String(read).split('\0').slice(0, -1)).toEqual(argvs.flat());
  expect(lines.map(plain)).toEqual(lines);
  expect([lines[0], commandLine(['A=b', '--c=d'])]).toEqual([`'a;b' "it's" ''`, `'A=b' --c=d`]);
});

test("a session's commands are listed once each, newest first, with how they ended", async () => {
  const { controller } = setUp({ faults: [{ on: 'host.exec', fault: 'refused', after: 2 }] });
  const session = await controller.open({ input: null, deadlineMs: 60_000 });
  for (const _ of [1, 2]) await session.exec(['echo', 'a;b'], { id: 'once' });
  await session.exec(['make']).catch(() => {});
  await session.writeFile('my file', 'text');
  await session.spawn(['serve']);
  expect(shown(await controller.events(session.runId))).toMatch(/open session .*closeout finish/);
  await session.finish({ exitCode: 1 });
  const text = shown(await controller.events(session.runId));
  await controller.close();
  expect(text).toContain('The session ended with exit 1 Last to fail make refused');
  expect(text).toMatch(
    /4 commands, newest first \S+ … spawned serve \S+ ✓ done \(write\) 'my file' .*✗ refused make 403 .*✓ exit 0 echo 'a;b'/,
  );
});

test('a run that was retried says so, and not that it can be', async () => {
  const { controller } = setUp({ faults: [{ on: 'host.create', fault: 'refused' }] });
  const retry = await controller.run({ id: 'job', argv: ['task'], input: null, retry: true });
  const [first, second] = await Promise.all(['job', 'job-retry'].map(controller.events));
  await controller.close();
  for (const text of [textOf(htmlReport([first, second])), shown(first, { retries: [retry] })]) {
    expect(text).toContain('It was retried as job-retry (complete). closeout show job-retry');
    expect(text).not.toMatch(/can be retried|Run it again/);
  }
});

test.each([
  ['a task that was sent', 'task.executeSent', /Nothing drives this run.*Open host host-1 .*closeout cancel.* unknown/],
  ['a teardown', 'resource.deleteRejected', /Nothing drives this run.*Last error delete failed: 503/],
])('with no driver, %s is stuck, and every advised command is completed', (_, type, words) => {
  const all = runs['cleanup-fails'];
  const events = all.slice(0, all.findIndex((event) => event.type === type) + 1);
  const text = shown(events, { stuck: ['cleanup-fails'], advise: (command) => `${command} --store x` });
  expect(text).toMatch(words);
  expect(text).toContain('closeout cleanup cleanup-fails --store x');
  expect(shown(events)).not.toMatch(/stuck|Nothing drives/);
});

test('a run with no host and no command is reported, and is sent to no output', () => {
  const events = runs['process-timeout']
    .filter(({ data }) => data.name !== 'host')
    .map((event) => ({ ...structuredClone(event), transitions: [] }));
  const plan = events[0].data;
  plan.inventory = plan.inventory
    .filter(({ resource }) => resource !== 'host')
    .map((one) => ({ ...one, dependsOn: [] }));
  Object.assign(plan.request, { phases: [], session: { idleMs: null } });
  const text = shown(events);
  expect(text).toContain('held resources');
  expect(text).toMatch(/The use of the resources timed out.* What to do closeout ran no command/);
  expect(text).not.toMatch(/closeout logs|undefined|session/);
});

test('only the output of a failed task is shown, even if others are given', () => {
  const outputs = new Map(['no-faults', 'process-timeout'].map((id) => [id, bytes(`said by ${id}`)]));
  const text = textOf(htmlReport([runs['no-faults'], runs['process-timeout']], { outputs }));
  expect(text.match(/said by \S+/g)).toEqual(['said by process-timeout']);
});

test.each([
  ['colours, CRLF and a BOM', '\uFEFF\x1b[31mred\x1b[0m\r\na\tb\r\n', ['red', 'a    b'], false],
  ['a progress bar', '10%\r55%\r100%\ndone', ['100%', 'done'], false],
  ['many lines', `first\n${'x\n'.repeat(60)}`, Array(60).fill('x'), true],
  ['one long line, cut inside a character', `${'é'.repeat(9000)}x`, [`…${'é'.repeat(4095)}x`], true],
])('the end of an output with %s reads as a terminal shows it', (_, output, lines, isCut) => {
  expect(lastLines(bytes(output))).toEqual({ lines, isCut });
});
