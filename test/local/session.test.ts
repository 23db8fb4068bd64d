import { readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { localHost } from '../../backends/local/index.js';
import { folderWith, isAlive, sandbox } from './sandbox.js';
import { blameSuite } from './session-suite.js';

const sh = (script: string) => ({ argv: ['sh', '-c', script] });

test('commands share the workspace, fail as values, and all reach the output', async () => {
  const box = await sandbox();
  const session = await box.interact({ secrets: { env: { TOKEN: 'tok-12345' } } });
  await session.writeFile('./src/deep/a.txt', Buffer.from('a longer first draft'));
  await session.writeFile('src/deep/a.txt', Buffer.from('héllo '));
  expect(
    await session.exec({
      ...sh('cat a.txt; echo $X $TOKEN; echo no >/dev/stderr; exit 3'),
      cwd: 'src/deep',
      env: { X: 'x' },
    }),
  ).toEqual({ exitCode: 3, signal: null, stdout: 'héllo x ***\n', stderr: 'no\n', truncated: false });
  expect(await session.exec(sh('kill -35 $$'))).toMatchObject({ exitCode: null, signal: 'SIG35' });
  expect(await session.exec({ argv: ['no-such-command'] })).toMatchObject({ exitCode: 127 });
  expect(await session.exec({ argv: ['true'], cwd: 'missing' })).toMatchObject({ exitCode: 126 });
  expect(await session.finish(0)).toMatchObject({ state: 'ended', result: { exitCode: 0, timedOut: false } });
  expect((await box.output()).stdout).toBe('héllo x ***\n');
  await expect(session.exec(sh('true'))).rejects.toThrow(/has ended/);
  await expect(session.writeFile('late', Buffer.alloc(0))).rejects.toThrow(/has ended/);
});

test('commands overlap, and a background child lives until the task ends', async () => {
  const box = await sandbox();
  const session = await box.interact();
  const waiter = session.exec(sh('until [ -e go ]; do sleep 0.01; done; echo waited'));
  const pid = Number((await session.exec(sh('sleep 600 & echo $!; touch go'))).stdout);
  expect(await waiter).toMatchObject({ stdout: 'waited\n' });
  expect(isAlive(pid)).toBe(true);
  expect(await session.finish(5)).toMatchObject({ result: { exitCode: 5 } });
  expect(isAlive(pid)).toBe(false);
});

test('a result keeps the last 1 MiB, cut between characters', async () => {
  const session = await (await sandbox()).interact();
  const { stdout, truncated } = await session.exec(sh('yes é | tr -d "\\n" | head -c 5000000; printf END'));
  expect(truncated).toBe(true);
  expect(stdout === `${'é'.repeat((2 ** 20 - 4) / 2)}END`).toBe(true);
});

test('the deadline cuts a command off with a signal, and a later finish is a timeout', async () => {
  const session = await (await sandbox()).interact({ deadlineMs: 1000 });
  expect(await session.exec(sh('trap "exit 0" TERM; sleep 600 & wait'))).toMatchObject({
    exitCode: null,
    signal: 'SIGTERM',
  });
  expect(await session.finish(0)).toMatchObject({ result: { timedOut: true, durationMs: 1000 } });
});

test('a write never leaves the workspace', async () => {
  const outside = folderWith();
  const session = await (await sandbox()).interact();
  await session.exec(sh(`ln -s ${outside} out; ln -s ${outside}/new link; mkfifo fifo`));
  for (const path of ['out/new', 'out/deep/new', 'link', 'fifo', '.', '../home/new', `${outside}/new`]) {
    await expect(session.writeFile(path, Buffer.from('x'))).rejects.toMatchObject({ kind: 'refused' });
  }
  expect(readdirSync(outside)).toEqual([]);
});

test("a running program may not be written, and a task that something else ended is not the caller's mistake", async () => {
  const box = await sandbox();
  const session = await box.interact();
  await session.exec(
    sh('cp "$(command -v perl)" busy; ./busy -e "open F, q(>up); sleep 600" & until [ -e up ]; do sleep 0.01; done'),
  );
  await expect(session.writeFile('busy', Buffer.from('x'))).rejects.toMatchObject({ kind: 'refused' });
  await box.stop();
  await expect(session.exec(sh('true'))).rejects.not.toHaveProperty('kind');
});

test('a task that was stopped gets no session', async () => {
  const box = await sandbox();
  await box.stop();
  await expect(box.interact()).rejects.toMatchObject({ kind: 'refused' });
});

blameSuite(() => localHost({ root: folderWith() }));
