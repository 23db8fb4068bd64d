import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { contextOf, isAlive, sandbox, taskOf } from './sandbox.js';

test('a task that exits 0 gives a whole report and its output, by stream', async () => {
  const result = await (await sandbox()).run('echo out; echo err >/dev/stderr; echo more >/dev/stdout');
  expect(result).toMatchObject({ exitCode: 0, signal: null, timedOut: false, stdout: 'out\nmore\n', stderr: 'err\n' });
  expect(result.phases).toEqual([{ name: 'task', durationMs: result.durationMs }]);
  expect(result.containment).toBe(process.platform === 'linux' ? 'complete' : 'best-effort');
});

test.each([
  ['exit 124', { exitCode: 124, signal: null }],
  ['kill -9 $$', { exitCode: null, signal: 'SIGKILL' }],
  ['kill -35 $$', { exitCode: null, signal: 'SIG35' }],
  ['kill -PIPE $$', { exitCode: null, signal: 'SIGPIPE' }],
  ['kill 0', { exitCode: null, signal: 'SIGTERM' }],
  [['no such command'], { exitCode: 127, stderr: 'closeout: no such command: command not found\n' }],
  [['/dev/null'], { exitCode: 126, stderr: 'closeout: /dev/null: Permission denied\n' }],
])('%j ends as it really did, and is no timeout', async (script, expected) => {
  expect(await (await sandbox()).run(script)).toMatchObject({ ...expected, timedOut: false });
});

test('arguments reach the program exactly, with no shell between', async () => {
  const args = ['', 'two words', '$HOME', 'é\n😀', '-e', ''];
  const { stdout } = await (await sandbox()).run(['printf', '[%s]', ...args]);
  expect(stdout).toBe(args.map((arg) => `[${arg}]`).join(''));
});

test("a task gets a private home, its run id, and none of the caller's other variables", async () => {
  vi.stubEnv('CALLERS_TOKEN', 'private');
  vi.stubEnv('LC_TIME', 'C');
  vi.stubEnv('PATH', '/usr/bin:/bin');
  onTestFinished(() => void vi.unstubAllEnvs());
  const box = await sandbox();
  const { stdout } = await box.run(['env'], { env: { GIVEN: 'a=b', EMPTY: '' } });
  const lines = stdout.trim().split('\n');
  expect(lines).toContain('LC_TIME=C');
  expect(lines.filter((line) => !/^(LANG|LC_|TZ=)/.test(line)).sort()).toEqual([
    'CLOSEOUT_RUN_ID=run-1',
    'EMPTY=',
    expect.stringMatching(/^GIT_CEILING_DIRECTORIES=/),
    'GIVEN=a=b',
    `HOME=${box.id}/home`,
    `PATH=${process.env.PATH}`,
    `PWD=${box.workspace}`,
    expect.stringMatching(/^TMPDIR=/),
  ]);
  expect(statSync(box.id).mode & 0o777).toBe(0o700);
});

test('a task starts in its workspace, and its standard input is empty', async () => {
  const box = await sandbox();
  expect(await box.run('cat; pwd')).toMatchObject({ exitCode: 0, stdout: `${box.workspace}\n` });
});

test('phases run in order until one fails, and their times sum to the total', async () => {
  const phases = Object.entries({ install: 'echo 1', build: 'sleep 0.1; exit 3', check: 'echo 3' }).map(
    ([name, script]) => ({ name, argv: ['sh', '-c', script] }),
  );
  const result = await (await sandbox()).run([], { phases });
  expect(result).toMatchObject({ exitCode: 3, stdout: '1\n', phases: [{ name: 'install' }, { name: 'build' }] });
  expect(result.phases?.[1]?.durationMs).toBeGreaterThanOrEqual(50);
  expect(result.phases?.reduce((sum, { durationMs }) => sum + durationMs, 0)).toBe(result.durationMs);
});

test('exit 0 from a SIGTERM trap is a timeout of that phase, charged exactly the deadline', async () => {
  const phases = [
    { name: 'quick', argv: ['true'] },
    { name: 'slow', argv: ['sh', '-c', 'trap "echo bye; exit 0" TERM; sleep 600 & wait'] },
    { name: 'never', argv: ['echo', 'never'] },
  ];
  expect(await (await sandbox()).run([], { phases, deadlineMs: 1500 })).toMatchObject({
    timedOut: true,
    durationMs: 1500,
    stdout: 'bye\n',
    phases: [{ name: 'quick' }, { name: 'slow' }],
  });
});

test('a deadline too long for one timer does not fire at once', async () => {
  expect(await (await sandbox()).run('sleep 0.1', { deadlineMs: 2 ** 32 })).toMatchObject({ exitCode: 0 });
});

test('no child outlives a normal exit, though it holds the pipes, leaves the session or ignores SIGTERM', async () => {
  const box = await sandbox();
  const child = `sh -c 'trap "" TERM; echo $$ >>pids; exec sleep 600'`;
  const script = `: >pids; ${child} & (setsid ${child} &); (env -i setsid ${child} &)
    until [ $(wc -l <pids) = 3 ]; do sleep 0.01; done`;
  expect(await box.run(script)).toMatchObject({ exitCode: 0, timedOut: false });
  expect((await box.pids('pids', 3)).filter(isAlive)).toEqual([]);
});

test('an orphan that exits is reaped, so a task can wait for its daemon to go', async () => {
  const script = '(sleep 0.05 & echo $! >pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done';
  expect(await (await sandbox()).run(script)).toMatchObject({ exitCode: 0, timedOut: false });
});

test('two executes start the task once, and both give its report', async () => {
  const box = await sandbox();
  const [first, second] = await Promise.all([box.execute('echo x >>runs'), box.execute('echo x >>runs')]);
  expect(first).toMatchObject({ state: 'ended' });
  expect(second).toEqual(first);
  expect(readFileSync(join(box.workspace, 'runs'), 'utf8')).toBe('x\n');
});

test('an abort ends the wait, and the task goes on to its report', async () => {
  const box = await sandbox();
  const abort = new AbortController();
  const task = taskOf('echo $$ >pid; until [ -e go ]; do sleep 0.01; done; exit 7');
  const waiting = box.host.execute(box.id, task, contextOf({ signal: abort.signal }));
  await box.pids('pid');
  abort.abort();
  await expect(waiting).rejects.toThrow();
  expect(await box.report()).toEqual({ state: 'running' });
  writeFileSync(join(box.workspace, 'go'), '');
  expect(await box.report(60_000)).toMatchObject({ result: { exitCode: 7 } });
});

test('a secret reaches the task, and is neither in its output nor left on disk', async () => {
  const box = await sandbox();
  const secrets = { env: { TOKEN: 'tok-12345' }, files: { CONFIG: { content: 'line one\nline two\n' } } };
  const script = `printf tok-; sleep 0.05; echo 12345; echo $TOKEN >&2; cat $CONFIG; echo \${#TOKEN}; ls -l $CONFIG | cut -c1-10; printf tok`;
  expect(await box.run(script, { secrets })).toMatchObject({ stdout: '***\n***9\n-rw-------\ntok', stderr: '***\n' });
  const stored = readdirSync(box.root, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));
  expect(stored.join()).toContain('***');
  expect(stored.join()).not.toMatch(/tok-12345|line one/);
});

test('a NUL byte is refused before anything starts, without quoting the value', async () => {
  const box = await sandbox();
  await expect(box.execute(['echo', 'a\0b'])).rejects.toMatchObject({ kind: 'refused' });
  const error = await box.execute('true', { secrets: { env: { TOKEN: 'hush\0' } } }).catch((thrown) => thrown);
  expect(error.message).toContain('TOKEN');
  expect(error.message).not.toContain('hush');
  expect(await box.report()).toEqual({ state: 'not-started' });
});
