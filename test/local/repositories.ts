import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import type { Input } from '../../events/request.js';
import { folderWith } from './sandbox.js';

export const shell = (cwd: string, script: string) =>
  execFileSync('sh', ['-ec', script], { cwd, stdio: 'pipe', encoding: 'utf8' });

export const inputOf = (dir: string, rest: Partial<Input> = { git: true }): Input => ({
  dir,
  include: [],
  exclude: [],
  gitOnly: false,
  ...rest,
});

/** What a user asks git about a work tree. */
export const QUESTIONS = `exec 2>&1
  for question in status diff 'diff --cached' 'log --decorate --stat' 'describe --tags --dirty' 'branch --show-current' \
    'submodule status --recursive' 'rev-parse --is-shallow-repository'; do git $question || true; done`;

/** Leaves a staged, an unstaged and an untracked change. */
export const EDITS = 'echo staged >>a; git add a; echo unstaged >>a; echo new >untracked';

/**
 * A folder with the repository `main`, of two commits and a tag, after a script has run in it. The user's home is an
 * empty one, and `new NAME` makes another such repository.
 */
export function projects(script = '') {
  const dir = join(folderWith({ 'é: "x"/home/.keep': '' }), 'é: "x"');
  vi.stubEnv('HOME', join(dir, 'home'));
  vi.stubEnv('XDG_CONFIG_HOME', '');
  onTestFinished(() => void vi.unstubAllEnvs());
  shell(
    dir,
    `git config --global user.name 'Zoë "Z" User'; git config --global user.email zoe@example.com
    git config --global init.defaultBranch main; git config --global protocol.file.allow always
    new() (git init -q "$@"; cd $1; echo $1 >a; git add a; git commit -qm one; git tag -am v1 v1
      echo two >b; git add b; git commit -qm two)
    new main; ${script}`,
  );
  return dir;
}
