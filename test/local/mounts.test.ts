import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dockerHost } from '../../backends/docker/index.js';
import { localHost } from '../../backends/local/index.js';
import { mountsOf } from '../../backends/mounts.js';
import { user } from '../cli/home.js';
import { folderWith } from './sandbox.js';

test('a mount is text or an object, and its target has one spelling', () => {
  expect(mountsOf(['/a b:/é//x/:ro', '/b:~/.npm/:rw'], [{ source: '/c:d', target: '/e:f' }])).toEqual([
    { source: '/a b', target: '/é/x', readOnly: true },
    { source: '/b', target: '/closeout/home/.npm', readOnly: false },
    { source: '/c:d', target: '/e:f', readOnly: false },
  ]);
});

test.each([
  ['/a:/b', /must be a list/],
  [['/a'], /Write SOURCE:TARGET/],
  [['/a:/b:z'], /Write SOURCE:TARGET/],
  [[{ source: '/a', target: '/b', readonly: true }], /is not a mount/],
  [['./a:/b'], /absolute path/],
  [['/a:node_modules'], /would lie in the workspace/],
  [['/a:/closeout/workspace/node_modules'], /overlaps closeout's/],
  [['/a:/x/../closeout/'], /overlaps closeout's/],
  [['/a:~/../work/x'], /overlaps closeout's/],
  [['/a:~'], /overlaps closeout's/],
  [['/a:/'], /overlaps closeout's/],
  [['/a:/proc/1/cwd/x'], /kernel's/],
  [['/a:/b', '/c:/b/d'], /\/b and \/b\/d overlap/],
  [['/a:/b', '/c:/b/'], /overlap/],
])('both hosts refuse the mounts %j', async (mounts, message) => {
  const dir = folderWith();
  await expect(localHost({ root: dir }).check?.({ isolate: true, mounts })).rejects.toThrow(message);
  const docker = dockerHost({ image: 'a', dockerHost: `unix://${dir}/engine.sock` });
  await expect(docker.check?.({ mounts })).rejects.toThrow(message);
});

test('a source that overlaps the state is refused for writing, by any of its names', async () => {
  const dir = folderWith({ 'home/state/log': '', 'elsewhere/root/host/file': '' });
  symlinkSync('home', join(dir, 'link'));
  vi.stubEnv('CLOSEOUT_HOME', join(dir, 'home/state'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const host = localHost({ root: join(dir, 'elsewhere/root') });
  for (const source of [
    '/',
    ...['home', 'link/state', 'elsewhere', 'elsewhere/root/host'].map((name) => join(dir, name)),
  ]) {
    await expect(host.check?.({ isolate: true, mounts: [`${source}:/m`] })).rejects.toThrow(
      /closeout's state.*add :ro/,
    );
  }
});

test('a request cannot add a mount to a host that isolates every task', async () => {
  const host = localHost({ root: folderWith(), isolate: true });
  await expect(host.check?.({ mounts: [`${folderWith()}:/m:ro`] })).rejects.toThrow(/host's "mounts" option/);
});

test.for([
  [['--mount', '.:/m'], 'Add --isolate'],
  [['--isolate', '--mount', 'absent:/m'], 'my project é/absent, which does not exist'],
  [['--isolate', '--mount', '.:/tmp'], "the task's own TMPDIR"],
  [['--isolate', '--mount', 'cache'], '--mount: "cache" is not a mount'],
] as const)('run %j is refused before anything is made', async ([flags, message], t) => {
  const me = user(t);
  expect(await me.closeout('run', ...flags, 'true')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
  expect(me.leftovers()).toEqual([]);
});
