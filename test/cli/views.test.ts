import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { built, scenario, user } from './home.js';

const linesOf = (text: string) => text.trimEnd().split('\n');

describe.concurrent('reading and views', () => {
  test('a stored run can be shown, listed, exported and reported', async (t) => {
    const me = user(t, { CLOSEOUT_STORE: 'my runs.db', CLOSEOUT_BLOBS: 'bytes' });
    const script =
      'mkdir d; for n in 1 2 3 4 5; do printf $n >d/$n; done; printf x >"$(printf "d/\\033[2J")"; printf "said\\377"';
    await me.closeout('run', '--id', 'abc-1', 'false');
    const { value: record } = await me.json('run', '--id', 'abd-2', '--artifact', 'd', 'sh', '-c', script);
    const [show, text, list, events, cloud, files, vague] = await Promise.all([
      me.json('show', 'abd'),
      me.closeout('show', 'abd'),
      me.closeout('list'),
      me.closeout('events', 'abd'),
      me.json('events', 'abd', '--format', 'cloudevents'),
      me.closeout('artifacts', 'abd', '--out', 'got'),
      me.closeout('show', 'ab'),
      me.closeout('report', '--html', 'pages/all.html'),
    ]);

    expect([show.value, text.stdout]).toEqual([record, expect.stringContaining('6 files (6 B)')]);
    expect(linesOf(list.stdout)).toEqual(
      [/^RUN /, /^abd-2 .* complete +success/, /^abc-1 .* failed +exit 1/].map((row) => expect.stringMatching(row)),
    );
    const log = linesOf(events.stdout).map((line) => JSON.parse(line));
    expect(log.map(({ seq }) => seq)).toEqual(log.map((_, at) => at + 1));
    expect(cloud.value).toMatchObject(log.map((data) => ({ specversion: '1.0', id: data.hash, data })));
    expect([files.stdout, me.read('got/d/5')]).toEqual([expect.stringContaining('d/\\u001b[2J'), '5']);
    expect([vague.code, vague.stderr]).toEqual([1, expect.stringContaining('fits several runs')]);
    expect(me.read('pages/all.html')).toMatch(/abd-2.*abc-1/s);

    const logs = me.start(['logs', 'abd']);
    logs.child.stdout?.setEncoding('latin1');
    expect((await logs.done).stdout).toBe('said\xff');
    expect((await me.json('list', '--limit', '1')).value).toEqual([record]);
    expect([me.has('my runs.db'), me.has('bytes'), existsSync(me.db)]).toEqual([true, true, false]);
  });

  test('reading where there is no store makes none', async (t) => {
    const me = user(t);
    expect(await me.json('list')).toMatchObject({ code: 0, value: [] });
    expect(await me.closeout('show', 'x')).toMatchObject({ code: 1, stderr: expect.stringContaining('no run "x"') });
    expect(existsSync(me.home)).toBe(false);
  });

  test('simulate gives an array for several files, and every scenario goes as expected', async (t) => {
    const folder = dirname(scenario('no-faults'));
    const files = readdirSync(folder).map((name) => join(folder, name));
    const { code, value } = await user(t).json('simulate', ...files);
    expect([code, value.map(({ ok }) => ok)]).toEqual([0, files.map(() => true)]);
  });

  test('simulate reads a file with a BOM and CRLF, and gives one object for it', async (t) => {
    const me = user(t);
    const file = me.write('é.json', `\uFEFF${readFileSync(scenario('slow-delete'), 'utf8').replaceAll('\n', '\r\n')}`);
    expect(await me.json('simulate', file)).toMatchObject({
      code: 0,
      value: { record: { phase: 'complete' }, world: { executions: 1 } },
    });
  });

  test('simulate prints a timeline, exits 1 on an unmet expectation, and 2 on a bad file', async (t) => {
    const me = user(t);
    const { code, stdout } = await me.closeout('simulate', me.write('a.json', '{"expect":{"world":{"executions":2}}}'));
    expect([code, stdout]).toEqual([
      1,
      expect.stringMatching(/ s {2}host +create sent.*✗ world.executions: expected 2, got 1/s),
    ]);
    me.write('b.json', '{"faults":[{"on":"host.fly","fault":"hang"}]}');
    expect(await me.closeout('simulate', 'b.json')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('b.json: faults[0]'),
    });
  });

  test('diagram prints a region as Mermaid, and a backend’s chart as a machine', async (t) => {
    const me = user(t);
    const { stdout } = await me.closeout('diagram', '--region', 'task');
    expect([stdout, stdout.includes('host_')]).toEqual([expect.stringContaining('stateDiagram-v2'), false]);
    const machine = await me.closeout('diagram', '--format', 'xstate', '--backend', 'local');
    expect(['createMachine(', '"key": {', '"runner": {'].map((text) => machine.stdout.includes(text))).toEqual([
      true,
      true,
      false,
    ]);
  });

  test.for([
    ['a scenario', ['inspect', scenario('no-faults')], 0],
    ['a live run', ['run', '--inspect', 'sleep', '100'], 130],
  ] as const)('the inspector serves %s on loopback until Ctrl-C', async ([, args, code], t) => {
    const serving = user(t).start([...args]);
    await serving.said(args[0] === 'run' ? 'copied' : 'Ctrl-C');
    const [url = ''] = /http:\/\/127\.0\.0\.1:\S+/.exec(serving.seen.stdout + serving.seen.stderr) ?? [];
    expect(await (await fetch(url)).text()).toContain('<html');
    serving.child.kill('SIGINT');
    expect((await serving.done).code).toBe(code);
  });

  test('verify fails on a config’s own invariant, and saves a scenario that breaks it again', async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'c.mjs' });
    me.write(
      'c.mjs',
      `import { localHost } from '${built('backends/local/index.js')}';
      export default { name: 'bare', providers: { host: localHost() } };
      const check = ({ record }) => (record.task.outcome === 'success' ? 'it succeeded' : undefined);
      export const invariants = [{ name: 'never-succeeds', statement: 'No task succeeds', check }];`,
    );
    const { code, value } = await me.json('verify', '--save', 'found.json');
    expect([code, value.ok, value.invariants.at(-1)]).toMatchObject([
      1,
      false,
      { name: 'never-succeeds', holds: false },
    ]);
    expect(await me.closeout('simulate', 'found.json')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('✗ never-succeeds'),
    });
    const cut = await me.json('verify', '--max-states', '1');
    expect(cut).toMatchObject({ code: 1, value: { exhaustive: false } });
  });
});
