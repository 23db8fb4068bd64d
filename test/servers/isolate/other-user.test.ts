import { chmodSync, existsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { localHost } from '../../../backends/local/index.js';
import { folderWith, sandbox } from '../../local/sandbox.js';

// Only root can switch users, so these tests need root.
const user = { uid: 61_234, gid: 61_235 };

test.each([false, true])('a task runs as its user, with its inputs and secrets (isolated: %s)', async (isolate) => {
  const shared = join(folderWith({ 'deep/er/tool': 'shared' }), 'deep/er/tool');
  const box = await sandbox({ user, isolate, readOnly: [shared] });
  const input = { dir: folderWith({ 'src/a': 'a' }), include: [], exclude: [], gitOnly: false };
  await box.host.stage(box.id, input, box.context);
  const script = `set -e; id -u; id -G; echo b >>src/a
    touch $HOME/x $TMPDIR/x; cat $KEY >/dev/stderr; grep -E 'Cap(Inh|Prm|Eff|Amb)' /proc/self/status | cut -f2 | uniq; exec cat $SHARED`;
  expect(
    await box.run(script, { env: { SHARED: shared }, secrets: { files: { KEY: { content: 'private' } } } }),
  ).toMatchObject({
    exitCode: 0,
    stdout: '61234\n61235\n0000000000000000\nshared',
    stderr: '***',
  });
});

test('it can neither forge the envelope, nor signal its runner, nor remove its labels', async () => {
  const box = await sandbox({ user });
  const attempts = [`touch ${box.id}.control/envelope.json`, 'kill -0 $PPID', `rm ${box.id}.labels`, `ls ${box.root}`];
  const script = `${attempts.map((attempt) => `${attempt} && echo '${attempt}'`).join('\n')}\nexit 3`;
  expect(await box.run(script)).toMatchObject({ exitCode: 3, stdout: '' });
});

test('files written in a session belong to the user', async () => {
  const box = await sandbox({}, { user });
  await (await box.interact()).writeFile('new/file', Buffer.from('x'));
  for (const path of ['new', 'new/file']) expect(statSync(join(box.workspace, path))).toMatchObject(user);
});

test('a root that the user cannot reach is refused, and so is a request for another user', async () => {
  const dir = folderWith();
  chmodSync(dir, 0o700);
  const host = localHost({ root: join(dir, 'sandboxes'), user });
  await expect(host.check?.({})).rejects.toThrow(`User 61234 cannot enter ${dir}`);
  await expect(host.check?.({ user: { uid: 0, gid: 0 } })).rejects.toThrow(/runs every task as user 61234/);
});

test('TMPDIR belongs to the user alone, and goes with the host', async () => {
  const box = await sandbox({ user });
  const { stdout: tmp } = await box.run('touch $TMPDIR/x && printf %s $TMPDIR');
  expect(statSync(tmp)).toMatchObject({ ...user, mode: 0o40700 });
  await box.host.delete(box.id, null, box.context);
  expect(existsSync(dirname(tmp))).toBe(false);
});
