import { spawn } from 'node:child_process';
import { readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { identify } from '../../backends/supervisor/processes.js';
import { encodeEnvelope } from '../../events/envelope.js';
import { isAlive, sandbox, until } from '../local/sandbox.js';
import { success } from './envelopes.js';

/** The task's parent is its runner, whose parent is its supervisor. The names prove it before either is signalled. */
const FIND = `runner=$PPID; supervisor=$(cut -d' ' -f4 /proc/$runner/stat)
  grep -q closeout-runner /proc/$runner/comm && grep -q closeout-super /proc/$supervisor/comm || exit 99`;
const forge = (id: string) => `printf %s '${encodeEnvelope(success)}' >${id}.control/envelope.json`;

test('a task has only its three standard descriptors, and cannot reach the report through /proc', async () => {
  const script = `echo end ok 1 1 >&3; echo end ok 1 1 >/proc/$PPID/fd/3; ls /proc/$$/fd; exit 1`;
  expect(await (await sandbox()).run(script)).toMatchObject({ exitCode: 1, stdout: '0\n1\n2\n' });
});

test('a forged envelope is not believed while the task runs, and gives way to the read-only real one', async () => {
  const box = await sandbox();
  const running = box.execute(`${forge(box.id)}; echo $$ >pid; sleep 600`);
  const [pid] = await box.pids('pid');
  expect(await box.report()).toEqual({ state: 'running' });
  process.kill(-Number(pid), 'SIGKILL');
  expect(await running).toMatchObject({ result: { exitCode: null, signal: 'SIGKILL' } });
  expect(statSync(`${box.id}.control/envelope.json`).mode & 0o777).toBe(0o400);
});

test.each(['9', '35'])(
  'forging the envelope and sending the supervisor signal %s gives an invalid report',
  async (signal) => {
    const box = await sandbox();
    const script = `${FIND}; ${forge(box.id)}; env -i setsid sleep 600 & echo $! >pid; kill -${signal} $supervisor; sleep 600`;
    expect(await box.execute(script)).toMatchObject({ state: 'invalid' });
    expect(await box.report()).toMatchObject({ state: 'invalid' });
    // The runner ends the task by itself, since nobody is left to keep the deadline.
    const pids = await box.pids('pid');
    await until(() => !pids.some(isAlive));
  },
);

test('killing the runner voids the report and leaves no process', async () => {
  const box = await sandbox();
  const report = await box.execute(`${FIND}; env -i setsid sleep 600 & echo $! >pid; kill -9 $runner; exit 0`);
  expect(report).toMatchObject({ state: 'invalid', detail: expect.stringContaining('bad-runner-report') });
  expect((await box.pids('pid')).filter(isAlive)).toEqual([]);
});

test("with supervisor and runner both killed, stop still ends the task, and not a neighbour's", async () => {
  const [box, neighbour] = [await sandbox(), await sandbox()];
  neighbour.execute('echo $$ >pid; sleep 600').catch(() => {});
  const script = `${FIND}; (env -i sleep 600 & echo $! >>pids); (setsid sleep 600 & echo $! >>pids); echo $$ >>pids
    kill -STOP $runner $supervisor; kill -9 $runner $supervisor; sleep 600`;
  expect(await box.execute(script)).toMatchObject({ state: 'invalid' });
  const [pids, neighbours] = [await box.pids('pids', 3), await neighbour.pids('pid')];
  expect(await box.host.inspect(box.id, box.context)).toMatchObject({ running: true });
  expect(await box.stop()).toBe('started');
  expect(pids.filter(isAlive)).toEqual([]);
  expect(neighbours.filter(isAlive)).toEqual(neighbours);
  expect(await box.host.inspect(box.id, box.context)).toMatchObject({ running: false });
});

test('a stop gets through to a supervisor and runner that the task has paused', async () => {
  const box = await sandbox();
  const running = box.execute(`${FIND}; kill -STOP $runner $supervisor; echo $$ >pid; sleep 600`);
  await box.pids('pid');
  await box.stop();
  expect(await running).toMatchObject({ result: { signal: 'SIGTERM' } });
});

test('a process that has since taken the pid of a dead supervisor is left alone', async () => {
  const box = await sandbox();
  const bystander = spawn('sleep', ['600'], { detached: true });
  onTestFinished(() => void bystander.kill('SIGKILL'));
  const claim = { pid: bystander.pid, start: identify(process.pid)?.start };
  symlinkSync(JSON.stringify(claim), `${box.id}.control/claim`);
  expect(await box.report()).toMatchObject({ state: 'invalid' });
  await box.stop();
  expect(readFileSync(`/proc/${bystander.pid}/stat`, 'utf8')).toMatch(/\) [RSD] /);
});

test('a task whose control folder is gone is never said not to have started', async () => {
  const box = await sandbox();
  const running = box.execute('echo $$ >pid; sleep 600');
  const pids = await box.pids('pid');
  rmSync(`${box.id}.control`, { recursive: true });
  expect(await box.stop()).toBe('started');
  expect(pids.filter(isAlive)).toEqual([]);
  expect(await running).toMatchObject({ state: 'invalid' });
});

test('a bounded loop of forks that ignore SIGTERM is gone after the deadline', async () => {
  const box = await sandbox();
  const script = `trap "" TERM; for n in $(seq 150); do (setsid sleep 600 & echo $! >>pids); sleep 0.02; done; sleep 600`;
  expect(await box.run(script, { deadlineMs: 700 })).toMatchObject({ timedOut: true, signal: 'SIGKILL' });
  expect((await box.pids('pids')).filter(isAlive)).toEqual([]);
});
