import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { localHost } from '../../backends/local/index.js';
import { folderWith, sandbox } from './sandbox.js';

const COMMIT = 'git -c user.name=n -c user.email=n@example.com commit -q';

/** A repository whose file `notes` has an edit that is not committed. */
function editedRepository() {
  const dir = folderWith({ notes: 'committed' });
  execFileSync('sh', ['-c', `git init -q && git add . && ${COMMIT} -m first`], { cwd: dir });
  writeFileSync(join(dir, 'notes'), 'edited');
  return dir;
}

test.each(['state', 'a:b é', 'link'])('git finds no repository above a state folder named %s', async (name) => {
  const repository = editedRepository();
  mkdirSync(join(repository, 'linked'));
  symlinkSync('linked', join(repository, 'link'));
  const box = await sandbox({ root: join(repository, name, 'sandboxes') });
  const script = `mkdir -p deep/.git
    for dir in "$PWD" "$PWD/deep" "$PWD/.." "$HOME" "$TMPDIR"; do
      for git in git 'env -i git'; do
        $git -C "$dir" rev-parse --git-dir && $git -C "$dir" reset --hard
        echo $?
      done
    done`;
  expect((await box.run(script)).stdout).toBe('128\n'.repeat(10));
  expect(readFileSync(join(repository, 'notes'), 'utf8')).toBe('edited');
});

test('git says in its usual words that the workspace is no repository', async () => {
  const box = await sandbox({ root: join(editedRepository(), 'sandboxes') });
  expect((await box.run('LC_ALL=C git status')).stderr).toMatch(/^fatal: not a git repository/);
});

test.each(['', 'env -i HOME="$HOME"'])('git works without a repository, and makes its own (%s)', async (prefix) => {
  const repository = editedRepository();
  const box = await sandbox({ root: join(repository, 'sandboxes') });
  const script = `set -e; git config --global a.b c; git ls-remote ${repository} >/dev/null
    git init -q; mkdir sub; cd sub; ${COMMIT} --allow-empty -m mine; git log --format=%s`;
  expect(await box.run(`${prefix} sh -c '${script}'`)).toMatchObject({ exitCode: 0, stdout: 'mine\n' });
});

test('a socket fits deep in TMPDIR, however long the path of the state folder is', async () => {
  const box = await sandbox({ root: join(folderWith(), 'long'.repeat(40), 'sandboxes') });
  const listen = `const path = process.env.TMPDIR + '/' + 's'.repeat(60);
    const server = net.createServer().listen(path, () => { console.log(fs.existsSync(path)); server.close(); })`;
  expect(await box.run(['node', '-e', listen])).toMatchObject({ exitCode: 0, stdout: 'true\n' });
});

test('TMPDIR is private, and another controller removes it even if the host has lost its own folders', async () => {
  const [box, other] = [await sandbox(), await sandbox()];
  const script = 'mkdir -p $TMPDIR/a/b; chmod 0 $TMPDIR/a; printf %s $TMPDIR';
  const [{ stdout: tmp }, { stdout: otherTmp }] = [await box.run(script), await other.run(script)];
  expect([tmp, dirname(tmp)].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700]);
  for (const folder of [box.id, `${box.id}.control`]) rmSync(folder, { recursive: true });
  await localHost({ root: box.root }).delete(box.id, null, box.context);
  expect([existsSync(dirname(tmp)), readdirSync(box.root), existsSync(otherTmp)]).toEqual([false, [], true]);
});

test('a delete follows no link that the task left in place of TMPDIR', async () => {
  const outside = folderWith({ precious: '' });
  const box = await sandbox();
  await box.run(`rmdir $TMPDIR; ln -s ${outside} $TMPDIR`);
  await box.host.delete(box.id, null, box.context);
  expect(readdirSync(outside)).toEqual(['precious']);
});
