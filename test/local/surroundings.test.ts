import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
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
