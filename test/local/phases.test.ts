import { join } from 'node:path';
import { expect, test } from 'vitest';
import { localHost } from '../../backends/local/index.js';
import { phasesSuite } from './phases-suite.js';
import { folderWith, sandbox } from './sandbox.js';

phasesSuite(() => localHost({ root: join(folderWith(), 'sandboxes') }));

test('a stop during the finally phase leaves the first failure as the result', async () => {
  const box = await sandbox();
  const last = { name: 'finally', argv: ['sh', '-c', 'echo $$ >pid; exec sleep 600'], always: true };
  const running = box.run([], { phases: [{ name: 'task', argv: ['sh', '-c', 'exit 3'] }, last] });
  await box.pids('pid');
  await box.stop();
  expect(await running).toMatchObject({ exitCode: 3, signal: null, failedPhase: 'task' });
});

test('a task does not start on a standard input that breaks off', async () => {
  const box = await sandbox();
  async function* read() {
    yield Buffer.from('half');
    throw new Error('broken');
  }
  await expect(box.execute('cat', { stdin: { bytes: 8, read } })).rejects.toThrow('broken');
  expect(await box.report()).toEqual({ state: 'not-started' });
});
