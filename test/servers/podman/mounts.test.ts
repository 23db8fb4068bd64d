import { chmodSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { user } from '../../cli/home.js';
import { folderWith } from '../../local/sandbox.js';
import { startEngine } from './engine.js';
import { contextOf, openSandbox, taskOf } from './sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
afterEach(engine.clear);
const env = { DOCKER_HOST: engine.dockerHost };
const inContainer = ['run', '--quiet', '--backend', 'docker', '--image', engine.image];

test.for(['root', 'app'])('a cache in the home of %s is intact after staging, a run and teardown', async (name, t) => {
  const me = user(t, env);
  me.write('input/source', '');
  me.write('cache/locked/file', 'kept');
  me.write('tools/tool', 'tool');
  chmodSync(join(me.cwd, 'cache'), 0o777);
  chmodSync(join(me.cwd, 'cache/locked'), 0o555);
  const flags = ['--in', 'input', '--user', name, '--mount', 'cache:~/.cache/npm', '--mount', './tools/:/opt/t:ro'];
  const script = 'touch ~/.cache/npm/new ~/.cache/beside ~/beside && cat /opt/t/tool && ! rm -f /opt/t/tool';
  expect(await me.closeout(...inContainer, ...flags, 'sh', '-c', script)).toMatchObject({ code: 0, stdout: 'tool' });
  expect([readdirSync(join(me.cwd, 'cache')), me.read('cache/locked/file')]).toEqual([['locked', 'new'], 'kept']);
  expect(statSync(join(me.cwd, 'cache'))).toMatchObject({ uid: 0, mode: 0o40777 });
  expect(statSync(join(me.cwd, 'cache/locked'))).toMatchObject({ uid: 0, mode: 0o40555 });
  expect(await engine.containers()).toEqual([]);
});

test('a named volume outlives its runs, while the image’s own volume goes', async (t) => {
  const me = user(t, env);
  const image = await engine.importImage('with-volume', { changes: ['VOLUME /data'] });
  await engine.api('POST', '/volumes/create', { Name: 'cache' });
  const run = (mount: string, script: string) =>
    me.closeout('run', '--quiet', '--backend', 'docker', '--image', image, '--mount', mount, 'sh', '-c', script);
  expect(await run('cache:~/.npm', 'echo kept >~/.npm/file')).toMatchObject({ code: 0 });
  expect(await run('cache:/c:ro', 'cat /c/file; ! rm /c/file')).toMatchObject({ code: 0, stdout: 'kept\n' });
  expect(await engine.volumes()).toMatchObject([{ Name: 'cache' }]);
});

test.for([
  ['./absent:/m', 'absent, which does not exist'],
  ['absent:/m', 'docker volume create absent'],
  [`${'a'.repeat(64)}:/m`, 'a volume that you have named'],
  ['./a,ro:/m', 'no comma'],
  ['~:/m', "overlaps closeout's state"],
] as const)('--mount %s is refused before anything is made', async ([mount, message], t) => {
  const result = await user(t, env).closeout(...inContainer, '--mount', mount, 'true');
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect([await engine.containers(), await engine.volumes()]).toEqual([[], []]);
});

test('a request’s mounts add to the host’s, and a path may hold odd characters', async () => {
  const dir = folderWith({ 'a/file': 'a', 'b:c d=é/file': 'b' });
  const host = dockerHost({ dockerHost: engine.dockerHost, image: engine.image, mounts: [`${dir}/a/file:/a:ro`] });
  const box = await openSandbox(host, { mounts: [{ source: join(dir, 'b:c d=é'), target: '/b' }] });
  await box.run(taskOf(['cat /a /b/file']));
  expect((await box.output()).stdout).toBe('ab');
});

test('staging does not empty a mount that has come to lie in the workspace', async () => {
  const source = folderWith({ precious: '' });
  const host = dockerHost({ dockerHost: engine.dockerHost, image: engine.image });
  // An image whose /app is a link to the workspace leads there too. The create is repeated past closeout's checks.
  const { Config } = await engine.api('GET', `/containers/${(await openSandbox(host)).id}/json`);
  const HostConfig = { LogConfig: { Type: 'json-file' }, Binds: [`${source}:/closeout/workspace/modules`] };
  const { Id } = await engine.api('POST', '/containers/create', { ...Config, HostConfig });
  const input = { dir: folderWith({ a: '' }), include: [], exclude: [], gitOnly: false };
  await expect(host.stage(Id, input, contextOf())).rejects.toThrow('/closeout/workspace/modules is a mount');
  expect(readdirSync(source)).toEqual(['precious']);
});
