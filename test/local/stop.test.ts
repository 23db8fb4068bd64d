import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { isAlive, LOCAL_ENTRY, sandbox, taskOf, until } from './sandbox.js';

test('a stop that comes first shuts the task out for good', async () => {
  const box = await sandbox();
  expect(await box.stop(true)).toBe('shut-out');
  expect(await box.execute('touch ran')).toEqual({ state: 'not-started' });
  expect(await box.stop()).toBe('shut-out');
  expect(existsSync(join(box.workspace, 'ran'))).toBe(false);
});

test('a stop of unstarted tasks leaves a running one, and a full stop is never a success', async () => {
  const box = await sandbox();
  const running = box.execute('trap "exit 0" TERM; sleep 600 & echo $! >pid; wait');
  const pids = await box.pids('pid');
  expect(await box.stop(true)).toBe('started');
  expect(await box.report()).toEqual({ state: 'running' });
  expect(await box.stop()).toBe('started');
  expect(pids.filter(isAlive)).toEqual([]);
  expect(await running).toMatchObject({ result: { exitCode: null, signal: 'SIGTERM', timedOut: false } });
});

test('whoever wins a race of stop and execute, the answer says whether the task ran', async () => {
  const box = await sandbox();
  const running = box.execute('echo $$ >pid; sleep 600');
  // The supervisor is about to claim by the time that another Node process has started.
  await once(spawn(process.execPath, ['-e', '0']), 'exit');
  const [answer, report] = [await box.stop(), await running];
  expect(report.state).toBe(answer === 'shut-out' ? 'not-started' : 'ended');
  if (answer === 'shut-out') expect(existsSync(join(box.workspace, 'pid'))).toBe(false);
});

test('a stop after the end changes nothing', async () => {
  const box = await sandbox();
  const report = await box.execute('exit 4');
  expect(await box.stop()).toBe('started');
  expect(await box.report()).toEqual(report);
});

test("the deadline holds after the controller's whole process group is killed", async () => {
  const box = await sandbox();
  const task = taskOf('echo $$ >pid; while echo tick; do sleep 0.05; done', { deadlineMs: 1500 });
  const script = `const host = (await import('${LOCAL_ENTRY}')).localHost({ root: process.argv[1] });
    await host.execute(process.argv[2], ${JSON.stringify(task)}, { signal: new AbortController().signal, params: {} });`;
  const controller = spawn(process.execPath, ['--input-type=module', '-e', script, box.root, box.id], {
    detached: true,
  });
  onTestFinished(() => void controller.kill('SIGKILL'));
  const exited = once(controller, 'exit');
  const pids = await box.pids('pid');
  process.kill(-Number(controller.pid), 'SIGKILL');
  await exited;
  await until(() => !pids.some(isAlive));
  expect(await box.report(60_000)).toMatchObject({ result: { timedOut: true, durationMs: 1500 } });
});

test('a descriptor that the controller inherited does not reach the task', async () => {
  const box = await sandbox();
  const script = `const host = (await import('${LOCAL_ENTRY}')).localHost({ root: process.argv[1] });
    const task = ${JSON.stringify(taskOf('ls /dev/fd/40'))};
    await host.execute(process.argv[2], task, { signal: new AbortController().signal, params: {} });`;
  const stdio = [...Array(40).fill('ignore'), 'pipe'];
  await once(spawn(process.execPath, ['--input-type=module', '-e', script, box.root, box.id], { stdio }), 'exit');
  expect(await box.output()).toEqual({ stdout: '', stderr: expect.stringContaining('/dev/fd/40') });
});
