import { execFile } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { LOCAL_ENTRY, sandbox, taskOf } from './sandbox.js';

const size = 500_000_000;

test('a live reader gets every byte of 500 MB, and neither it nor the supervisor holds 200 MB', async () => {
  const box = await sandbox();
  const supervisorPeak = 'grep VmHWM /proc/$(cut -d" " -f4 /proc/$PPID/stat)/status | tr -dc 0-9 >peak; echo >>peak';
  const task = taskOf(`head -c ${size} /dev/zero; ${supervisorPeak}`, { secrets: { env: { TOKEN: 'tok-12345' } } });
  const script = `const [, root, id] = process.argv;
    const host = (await import('${LOCAL_ENTRY}')).localHost({ root });
    const context = { signal: new AbortController().signal, params: {} };
    const running = host.execute(id, ${JSON.stringify(task)}, context);
    const seen = { stdout: 0, stderr: 0 };
    for (let page = { cursor: null }; page.chunks?.length !== 0; ) {
      page = await host.output(id, { cursor: page.cursor, waitMs: 600000 }, context);
      for (const { stream, bytes } of page.chunks) seen[stream] += bytes.length;
    }
    console.log(JSON.stringify({ ...seen, report: await running, peakKb: process.resourceUsage().maxRSS }));`;
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--input-type=module',
    '-e',
    script,
    box.root,
    box.id,
  ]);
  const seen = JSON.parse(stdout);
  expect(seen).toMatchObject({ stdout: size, stderr: 0, report: { result: { exitCode: 0 } } });
  expect(seen.peakKb).toBeLessThan(200_000);
  expect((await box.pids('peak'))[0]).toBeLessThan(200_000);
});

test('with its reader dead a loud task still ends, and head, tail and a notice fit in 41 MiB', async () => {
  const box = await sandbox();
  await box.host.output(box.id, { cursor: null, waitMs: 0 }, box.context);
  const { exitCode, stdout, stderr } = await box.run('echo first; head -c 200000000 /dev/zero; echo last');
  expect([exitCode, stdout.slice(0, 6), stdout.slice(-5)]).toEqual([0, 'first\n', 'last\n']);
  expect(stderr).toMatch(/^\n\[closeout: about \d{9} bytes of output were dropped/);
  const spool = `${box.id}.control/output`;
  expect(readdirSync(spool).reduce((sum, name) => sum + statSync(join(spool, name)).size, 0)).toBeLessThan(
    41 * 2 ** 20,
  );
});

test('a wait for output begins before the task and ends with its first bytes', async () => {
  const box = await sandbox();
  const waiting = box.host.output(box.id, { cursor: null, waitMs: 600_000 }, box.context);
  const running = box.execute('printf hello; sleep 600');
  const { chunks, cursor } = await waiting;
  expect(chunks).toEqual([{ stream: 'stdout', bytes: Buffer.from('hello') }]);
  const waitingForMore = box.host.output(box.id, { cursor, waitMs: 600_000 }, box.context);
  await box.stop();
  await running;
  expect(await waitingForMore).toEqual({ chunks: [], cursor });
});
