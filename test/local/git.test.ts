import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { inputEntries } from '../../backends/input-files.js';
import type { Input } from '../../events/request.js';
import { EDITS, inputOf, projects, QUESTIONS, shell } from './repositories.js';
import { folderWith, sandbox } from './sandbox.js';

async function staged(input: Input) {
  const box = await sandbox();
  await box.host.stage(box.id, input, box.context);
  return box;
}

/** Every name, time and byte below a folder. */
const snapshot = (dir: string) =>
  shell(dir, `find . -printf '%p %T@ %n\\n' | sort; find . -type f -exec cksum {} + | sort`);

const SUBMODULES = `new lib; new deep; (cd lib; git submodule -q add ../deep; git commit -qm deep)
  cd main; git submodule -q add ../lib; git submodule -q add ../deep unused; git commit -qm lib`;
const CONFLICT = 'git checkout -qb side v1; echo side >b; git add b; git commit -qm side';

/** Each script makes the work tree `it`. */
const layouts = {
  'a plain repository': 'mv main it',
  'a linked worktree': 'git -C main worktree add -q ../it',
  'a repository that has worktrees': 'mv main it; git -C it worktree add -q ../other',
  'a detached HEAD': 'mv main it; git -C it checkout -q v1',
  'a separate git folder': 'git clone -q --separate-git-dir store main it',
  'a .git symlink': 'mv main it; mv it/.git store; ln -s "$PWD/store" it/.git',
  'core.worktree': 'mv main it; git -C it config core.worktree "$PWD/it"',
  'a clone of a path': 'git clone -q main it; git -C it commit -q --allow-empty -m ahead',
  'borrowed objects': `git clone -q --shared main mid; git clone -q --shared mid it
    echo ../../../mid/.git/objects >it/.git/objects/info/alternates`,
  'a shallow clone': 'git clone -q --depth 1 "file://$PWD/main" it',
  'no commits': 'git init -q it',
  'SHA-256': 'new it --object-format=sha256',
  'a sparse checkout': `mv main it; cd it; mkdir in out; touch in/f out/f; git add .; git commit -qm more
    git sparse-checkout set in`,
  'a merge with a conflict': `mv main it; cd it; ${CONFLICT}; git merge main || git branch -qD main`,
  'a rebase with a conflict': `mv main it; cd it; ${CONFLICT}; git rebase main || true`,
  'nested submodules': `${SUBMODULES}; cd ..; git clone -q main it; cd it
    git submodule -q update --init --recursive lib; echo edit >>lib/deep/a`,
  'a submodule by itself': `${SUBMODULES}; git submodule -q update --init --recursive; ln -s main/lib ../it`,
};

test.each(Object.entries(layouts))(
  'git answers as it does for the user, and changes only the copy: %s',
  async (_, make) => {
    const dir = projects(`(${make}); cd it; ${EDITS}`);
    const expected = shell(join(dir, 'it'), QUESTIONS);
    const before = snapshot(dir);
    const box = await staged(inputOf(join(dir, 'it')));
    const { stdout, exitCode } = await box.run(`(${QUESTIONS}); set -e; exec >&2
    git fsck --full; git add -A; git commit -m task; git tag task; git submodule foreach --recursive git commit --allow-empty -am task
    git push origin HEAD:refs/heads/pushed || true; git reset --hard; git gc --prune=now
    test "$(git worktree list | wc -l)" = 1`);
    expect({ stdout, exitCode }).toEqual({ stdout: expected, exitCode: 0 });
    expect(snapshot(dir)).toBe(before);
    expect(shell(box.workspace, `grep -rlF '${dir}' . || true`)).toBe('');
  },
);

test.each([
  ['a logged include of .git', 'trees/it', ['.git'], '.'],
  ['a path in .git', 'main', ['.git/refs/**'], '.'],
  ['**', 'trees/it', ['**'], '.'],
  ['.', 'trees/it', ['.'], '.'],
  ["a submodule's .git", 'main', ['lib/.git'], 'lib'],
  ['the submodules of an included .git', 'main', ['./.git/'], 'lib'],
  ['a folder that holds worktrees', 'trees', [], 'it'],
  ['a folder that holds a bare repository', 'trees', [], 'bare.git'],
  ['a bare repository', 'trees/bare.git', [], '.'],
])('a repository that comes in by %s is private too', async (_, from, include, folder) => {
  const dir = projects(`${SUBMODULES}; git worktree add -q ../trees/it
    git clone -q --bare . ../trees/bare.git; git -C ../trees/bare.git worktree add -q ../../outside`);
  const expected = shell(join(dir, from, folder), 'git log');
  const before = snapshot(dir);
  const box = await staged(inputOf(join(dir, from), { include }));
  const script = `set -e; cd ${folder}; git log; git update-ref HEAD HEAD~; ! git push origin HEAD:refs/heads/pushed`;
  expect(await box.run(script)).toMatchObject({ exitCode: 0, stdout: expected });
  expect(snapshot(dir)).toBe(before);
  expect(shell(box.workspace, `grep -rlF '${dir}' . || true`)).toBe('');
});

test('a .git that is excluded, not asked for or leads nowhere is left out, and a tracked fixture is only files', async () => {
  const dir = projects(`${SUBMODULES}; git clone -q --bare ../deep fixture.git; git add .
    echo cache >.gitignore; mkdir -p cache/stale; touch cache/.git; echo 'gitdir: /gone' >cache/stale/.git`);
  for (const rest of [{ include: ['cache'] }, { include: ['**'], exclude: ['**/.git'] }]) {
    const { workspace } = await staged(inputOf(join(dir, 'main'), rest));
    expect(shell(workspace, 'find . -name .git; ls cache')).toBe('stale\n');
    const files = 'find fixture.git -type f -exec cksum {} + | sort';
    expect(shell(workspace, files)).toBe(shell(join(dir, 'main'), files));
  }
});

test('hooks, credentials, the stash and abandoned objects stay behind', async () => {
  const dir = projects(`cd main; echo 'exit 1 # SECRET' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
    git remote add origin https://me:SECRET@example.com/a.git; git remote add token 'https://SECRET@example.com/b?SECRET'
    git remote add ssh ssh://git:SECRET@example.com:22/c; git remote add scp git@example.com:d.git
    git remote add helper 'ext::tool SECRET'; git config remote.origin.pushurl https://SECRET@example.com/a.git
    git config branch.main.remote https://SECRET@example.com/a.git; git config http.extraheader 'Authorization: SECRET'
    git config credential.helper '!echo SECRET'; git config url.https://SECRET@example.com.insteadOf x
    git config remote.https://SECRET@example.com.fetch x; git config core.sshCommand 'ssh -i SECRET'
    git update-ref -m 'pull https://SECRET@example.com' HEAD HEAD~; git reset -q --hard
    echo SECRET 1 >.env; git add .env; git rm -qf .env; echo SECRET 2 >.env; git stash -qu`);
  const box = await staged(inputOf(join(dir, 'main')));
  const { stdout } = await box.run(`grep -r SECRET .; git cat-file --batch-all-objects --batch | grep -a SECRET
    git commit -q --allow-empty -m task; git log -1 --format='%s by %an'; git remote | xargs -n1 git remote get-url`);
  expect(stdout.split('\n')).toEqual([
    'task by Zoë "Z" User',
    '/dev/null',
    'https://example.com/a.git',
    'git@example.com:d.git',
    'ssh://git@example.com:22/c',
    'https://example.com/b',
    '',
  ]);
});

test('a task can commit although the user has no identity', async () => {
  const box = await staged(inputOf(join(projects('rm home/.gitconfig'), 'main')));
  const { stdout } = await box.run('git commit -q --allow-empty -m task; git log -1 --format=%ae');
  expect(stdout).toBe('closeout@localhost\n');
});

test('global ignore rules, line endings, filters and a split index show no change that the user does not see', async () => {
  const dir = projects(`mkdir -p home/.config/git; echo built >home/.config/git/ignore
    git config --global core.autocrlf true; git config --global filter.upper.clean 'tr a-z A-Z'; cd main
    echo 'big filter=upper' >.gitattributes; echo text >big; printf 'x\\r\\n' >crlf; touch built; touch -t 202001020304 big
    git add .; git commit -qm more; git update-index --split-index`);
  const box = await staged(inputOf(join(dir, 'main'), { git: true, include: ['built'], exclude: ['**/*.pack'] }));
  expect(await box.run('touch crlf; ls built; echo more >>a; git status --short')).toMatchObject({
    stdout: 'built\n M a\n',
  });
});

test('a partial clone is copied without fetching what it lacks', async () => {
  const dir = projects(`(cd main; echo three >a; git commit -qam three; git config uploadpack.allowFilter true)
    GIT_NO_LAZY_FETCH=0 git clone -q --filter=blob:none "file://$PWD/main" it`);
  const before = snapshot(dir);
  const box = await staged(inputOf(join(dir, 'it')));
  const script = 'git fsck && git status --short && git log --format=%s && git commit -q --allow-empty -m task';
  expect(await box.run(script)).toMatchObject({ exitCode: 0, stdout: 'three\ntwo\none\n' });
  expect(snapshot(dir)).toBe(before);
});

test("the variables of a git hook do not put another repository in the input's place", async () => {
  const dir = projects('new other');
  for (const name of ['GIT_DIR', 'GIT_COMMON_DIR']) vi.stubEnv(name, join(dir, 'other/.git'));
  const box = await staged(inputOf(join(dir, 'main')));
  expect(await box.run('git show HEAD:a')).toMatchObject({ stdout: 'main\n' });
});

test('the digest of a repository repeats, and changes with a commit', async () => {
  const dir = join(projects(), 'main');
  const box = await sandbox();
  const digest = async () => (await box.host.stage(box.id, inputOf(dir), box.context)).digest;
  const first = await digest();
  expect(await digest()).toBe(first);
  shell(dir, 'git commit -q --allow-empty -m three');
  expect(await digest()).not.toBe(first);
});

test('a stream that is abandoned or stopped leaves no temporary folder', async () => {
  const input = inputOf(join(projects(), 'main'));
  const scratch = folderWith();
  vi.stubEnv('TMPDIR', scratch);
  const entries = inputEntries(input, []);
  while (!(await entries.next()).value.path.endsWith('.pack'));
  expect(readdirSync(scratch)).toEqual([]);
  await entries.return(undefined);

  const stopped = async () => {
    for await (const _ of inputEntries(input, [], AbortSignal.abort(new Error('stopped'))));
  };
  await expect(stopped()).rejects.toThrow(/^stopped$/);
  expect(readdirSync(scratch)).toEqual([]);
});

test('a repository with a missing object is refused', async () => {
  const dir = projects('cd main; rm -f .git/objects/$(git rev-parse HEAD:b | sed "s,..,&/,")');
  await expect(staged(inputOf(join(dir, 'main')))).rejects.toThrow(/Cannot copy the git repository of/);
});

test('a subfolder, or a folder outside git, is refused before a run is logged', async () => {
  const dir = projects('mkdir main/sub plain');
  const cli = new URL('../../dist/cli/main.js', import.meta.url).pathname;
  vi.stubEnv('CLOSEOUT_HOME', join(dir, 'state'));
  const run = (folder: string) => shell(join(dir, folder), `node '${cli}' run --git -- true 2>&1 || true`);
  expect(run('main/sub')).toContain(`Use --in '${dir}/main' --workdir 'sub'`);
  expect(run('plain')).toContain('is not in one');
  expect(existsSync(join(dir, 'state/sandboxes'))).toBe(false);
  await expect(staged(inputOf(join(dir, 'main/sub')))).rejects.toThrow(/needs the top folder/);
});
