import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { localHost } from '../../backends/local/index.js';
import { readToEnd } from '../../backends/supervisor/read-to-end.js';
import { callerOf, callsSuite, sh } from '../sessions/calls-suite.js';
import { folderWith, LOCAL_ENTRY, sandbox, taskOf, until } from './sandbox.js';

callsSuite(() => {
  // The path is far longer than a socket's may be.
  const root = join(folderWith(), 'é '.repeat(60), 'sandboxes');
  return [localHost({ root }), localHost({ root })];
});

async function opened() {
  const box = await sandbox();
  const caller = callerOf(box.host, box.id);
  await caller.open();
  const control = `${box.id}.control`;
  return { ...box, ...caller, control, supervisor: Number.parseInt(readlinkSync(join(control, 'claim')), 10) };
}

test.each(['', 'process.kill(process.pid, 9)'])('a task outlives the process that opened it: %j', async (last) => {
  const { host, id, root } = await sandbox();
  const program = `const { sessions } = (await import('${LOCAL_ENTRY}')).localHost({ root: process.argv[1] });
    const context = { signal: new AbortController().signal, params: {} };
    await sessions.open(process.argv[2], ${JSON.stringify(taskOf([], { deadlineMs: 600_000 }))}, context);
    const spec = { argv: ['cat'], stdin: 'open' };
    await sessions.command(process.argv[2], { commandId: 'cat', spec, cursor: null, waitMs: 0 }, context);
    ${last}`;
  await once(spawn(process.execPath, ['--input-type=module', '-e', program, root, id], { stdio: 'inherit' }), 'exit');
  const caller = callerOf(host, id);
  await caller.write('cat', 'still here');
  await caller.write('cat', null);
  expect(await caller.run('cat')).toMatchObject({ exitCode: 0, stdout: 'still here' });
  expect(await caller.finish(0)).toMatchObject({ result: { exitCode: 0 } });
});

test("no file holds a secret, or a command's variables or input", async () => {
  const { run, root } = await opened();
  const spec = sh('cat >/dev/null; echo $TOKEN', { env: { X: 'own-variable' }, stdin: Buffer.from('own-input') });
  await run('id', spec);
  const files = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join();
  expect(stored).toContain('***');
  expect(stored).not.toMatch(/tok-12345|own-variable|own-input/);
});

test('commands that have ended leave the supervisor no descriptor', async () => {
  const { run, supervisor } = await opened();
  const count = () => readdirSync(`/proc/${supervisor}/fd`).length;
  const spec = sh('cat; echo no >&2', { stdin: Buffer.from('x') });
  await run('first', spec);
  const before = count();
  for (let index = 0; index < 40; index++) await run(`${index}`, spec);
  await until(() => count() <= before);
});

test('a reader that finds output waiting still lets the event loop turn', async () => {
  const { run, page } = await opened();
  await run('id', sh('echo hi'));
  let hasTurned = false;
  setImmediate(() => {
    hasTurned = true;
  });
  expect([(await page('id')).state, hasTurned]).toEqual(['ended', true]);
});

test('a command that has changed its mark is still killed', async () => {
  const { start, kill, run } = await opened();
  await start('id', { argv: ['bash', '-c', 'ulimit -S -x unlimited; echo up; sleep 600'] });
  await kill('id');
  expect(await run('id')).toMatchObject({ signal: 'SIGTERM' });
});

test('a command whose supervisor dies keeps its output, and is given no result', async () => {
  const { start, run, supervisor } = await opened();
  await start('id', sh('echo up; sleep 600'));
  let output = '';
  const result = run('id', undefined, ({ bytes }) => {
    output += bytes;
    process.kill(supervisor, 'SIGKILL');
  });
  await expect(result).rejects.toThrow('The task ended before the command did.');
  expect(output).toBe('up\n');
});

test('an order from a process that has not written in the control folder is not obeyed', async () => {
  const { control, finish } = await opened();
  for (const text of ['{"type":"finish","exitCode":0}', 'no JSON']) {
    expect(JSON.parse(await readToEnd(connect(join(control, 'socket')).end(text)))).toHaveProperty('error');
  }
  expect(await finish(7)).toMatchObject({ result: { exitCode: 7 } });
});
