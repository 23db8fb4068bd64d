import { chmodSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { user } from '../../cli/home.js';
import { folderWith, sandbox } from '../../local/sandbox.js';

test('a cache under the task’s home outlives its runs, and is logged by its absolute path', async (t) => {
  const me = user(t);
  me.write('cache/count', '');
  me.write('../tools/tool', 'tool');
  const flags = ['--quiet', '--isolate', '--mount', 'cache/:~/.npm', '--mount', '~/tools:/tools:ro'];
  const script = 'echo run >>~/.npm/count; cat /tools/tool; ! rm /tools/tool';
  for (const id of ['a', 'b']) {
    expect(await me.closeout('run', '--id', id, ...flags, 'sh', '-c', script)).toMatchObject({
      code: 0,
      stdout: 'tool',
    });
  }
  expect([me.read('cache/count'), me.leftovers()]).toEqual(['run\nrun\n', []]);
  expect((await me.json('events', 'a')).value[0].data.request.params.host.mounts).toEqual([
    { source: join(me.cwd, 'cache'), target: '~/.npm', readOnly: false },
    { source: join(me.dir, 'tools'), target: '/tools', readOnly: true },
  ]);
});

test('a source keeps its files, owners and modes when another user’s running task is deleted', async () => {
  const source = folderWith({ 'locked/file': 'kept' });
  chmodSync(source, 0o777);
  chmodSync(join(source, 'locked'), 0o555);
  const mounts = [`${source}:~/.cache/deep/tool`, { source, target: '/tmp/cache' }];
  const box = await sandbox({ isolate: true, mounts, user: { uid: 61_234, gid: 61_235 } });
  const script = 'touch ~/.cache/beside ~/.cache/deep/tool/new /tmp/cache/newer && echo $$ >pid; sleep 600';
  box.execute(script).catch(() => {});
  await box.pids('pid');
  await box.host.delete(box.id, null, box.context);
  expect([readdirSync(source), readdirSync(box.root)]).toEqual([['locked', 'new', 'newer'], []]);
  expect(readFileSync(join(source, 'locked/file'), 'utf8')).toBe('kept');
  expect(statSync(join(source, 'locked'))).toMatchObject({ uid: 0, mode: 0o40555 });
  expect(statSync(source).uid).toBe(0);
});

test('a single file can be mounted', async () => {
  const mounts = [`${folderWith({ rc: 'setting' })}/rc:~/.toolrc:ro`];
  expect((await (await sandbox({}, { isolate: true, mounts })).run('cat ~/.toolrc')).stdout).toBe('setting');
});

test('a target that cannot be made is refused before the run', async () => {
  const mounts = [`${folderWith()}:/usr/no-such-folder`];
  await expect(sandbox({}, { isolate: true, mounts })).rejects.toThrow(/cannot make the mounts .*no-such-folder/);
});
