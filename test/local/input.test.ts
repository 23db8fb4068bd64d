import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { inputEntries } from '../../backends/input-files.js';
import type { Input } from '../../events/request.js';
import { folderWith, sandbox } from './sandbox.js';

const inputOf = (dir: string, rest: Partial<Input> = {}) => ({
  dir,
  include: [],
  exclude: [],
  gitOnly: false,
  ...rest,
});
const shell = (cwd: string, script: string) => execFileSync('sh', ['-ec', script], { cwd, stdio: 'pipe' });

async function paths(dir: string, rest?: Partial<Input>) {
  const found: string[] = [];
  for await (const { path, kind } of inputEntries(inputOf(dir, rest), [])) if (kind !== 'folder') found.push(path);
  return found;
}

function repository() {
  const dir = folderWith({
    '.gitignore': 'node_modules\ndist\n.env\n',
    '.env': 'private',
    'src/é b.js': '',
    'src/deleted.js': '',
    'dist/out.js': '',
    'node_modules/pkg/index.js': '',
    'node_modules/pkg/big.map': '',
  });
  shell(dir, 'git init -q; git add .; rm src/deleted.js; touch untracked; ln -s pkg node_modules/link; mkfifo fifo');
  return dir;
}

test('a git work tree gives what git does not ignore, less what was deleted', async () => {
  const dir = repository();
  expect(await paths(dir)).toEqual(['.gitignore', 'src/é b.js', 'untracked']);
  expect(await paths(join(dir, 'src'), { gitOnly: true })).toEqual(['é b.js']);
});

test('includes add ignored files, and excludes have the last word', async () => {
  const rest = { include: ['node_modules', './dist/'], exclude: ['**/*.map', 'src/', '.gitignore'] };
  expect(await paths(repository(), rest)).toEqual([
    'dist/out.js',
    'node_modules/link',
    'node_modules/pkg/index.js',
    'untracked',
  ]);
});

test('an ignored folder that is named as the input is copied whole, and never by default', async () => {
  const dist = join(repository(), 'dist');
  expect(await paths(dist)).toEqual(['out.js']);
  expect(await paths(dist, { gitOnly: true })).toEqual([]);
});

test('a submodule gives its own files by its own ignore rules', async () => {
  const dir = folderWith({ 'lib/.gitignore': 'built', 'lib/built': '', 'lib/code.c': '' });
  const commit = 'git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm first';
  shell(dir, `(cd lib; git init -q; git add .; ${commit}); git init -q; git submodule -q add ./lib lib`);
  expect(await paths(dir)).toEqual(['.gitmodules', 'lib/.gitignore', 'lib/code.c']);
});

test('a tracked folder that became a symlink is not followed', async () => {
  const dir = folderWith({ 'conf/key': 'tracked' });
  shell(dir, `git init -q; git add .; rm -r conf; ln -s ${folderWith({ key: 'private' })} conf`);
  expect(await paths(dir, { include: ['conf/key'] })).toEqual(['conf']);
});

test('a git that fails refuses the copy, and does not let ignored files in', async () => {
  await expect(paths(folderWith({ '.git': 'broken', '.env': '' }))).rejects.toThrow(/git cannot list it/);
});

test('outside git everything is copied, unless no folder was named', async () => {
  const dir = folderWith({ '.env': '', 'a/b': '' });
  expect(await paths(dir)).toEqual(['.env', 'a/b']);
  expect(await paths(dir, { gitOnly: true })).toEqual([]);
});

test('a copy keeps modes, times and links, and never holds the state folder', async () => {
  const dir = folderWith({ 'run.sh': 'echo ran', 'state/runs.db': '' });
  shell(dir, 'chmod 775 run.sh; touch -t 202001020304 run.sh; ln -s /nowhere link; mkdir empty');
  vi.stubEnv('CLOSEOUT_HOME', join(dir, 'state'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const box = await sandbox({ root: join(dir, 'boxes') });
  expect(await box.host.stage(box.id, inputOf(dir), box.context)).toMatchObject({ files: 2, bytes: 8 });
  expect(readdirSync(box.workspace).sort()).toEqual(['empty', 'link', 'run.sh']);
  const { mode, mtimeMs } = statSync(join(dir, 'run.sh'));
  expect(statSync(join(box.workspace, 'run.sh'))).toMatchObject({ mode, mtimeMs });
  expect(readlinkSync(join(box.workspace, 'link'))).toBe('/nowhere');
  expect(await box.run(['./run.sh'])).toMatchObject({ stdout: 'ran\n' });
});

test('the digest repeats, and changes with a byte, a mode or a name', async () => {
  const dir = folderWith({ file: 'one' });
  const box = await sandbox();
  const digest = async () => (await box.host.stage(box.id, inputOf(dir), box.context)).digest;
  const digests = [await digest(), await digest()];
  for (const change of [
    () => writeFileSync(join(dir, 'file'), 'two'),
    () => chmodSync(join(dir, 'file'), 0o700),
    () => shell(dir, 'mv file other'),
  ]) {
    change();
    digests.push(await digest());
  }
  expect(digests[1]).toBe(digests[0]);
  expect(new Set(digests).size).toBe(4);
  expect(readdirSync(box.workspace)).toEqual(['other']);
});

test('a stage that races a delete does not bring the host back', async () => {
  const dir = folderWith(Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`d${n % 30}/f${n}`, 'x'])));
  const box = await sandbox();
  const remove = () => box.host.delete(box.id, null, box.context);
  await Promise.allSettled([box.host.stage(box.id, inputOf(dir), box.context), remove()]);
  await remove();
  await expect(box.host.stage(box.id, inputOf(dir), box.context)).rejects.toThrow(/no longer exists/);
  expect(existsSync(box.id)).toBe(false);
});
