import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { workTreeTop } from '../work-tree-top.js';
import { askGit, git } from './git.js';

/** What git tracks or does not ignore in a folder, relative to it. */
export async function gitPaths(dir: string): Promise<string[]> {
  try {
    const listed = await git(dir, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
    return listed.split('\0').filter(Boolean);
  } catch (error) {
    throw new ProviderError('refused', `${dir} is in a git work tree, but git cannot list it: ${messageOf(error)}`);
  }
}

export async function isIgnoredFolder(dir: string): Promise<boolean> {
  return workTreeTop(dir) !== dir && (await askGit(dir, ['check-ignore', '--quiet', dir])) !== undefined;
}

/**
 * Whether a folder with a `HEAD` is a repository under another name than `.git`, as a bare one is. One that a work tree
 * tracks, such as a test's fixture, is only files.
 */
export async function isBareRepository(dir: string): Promise<boolean> {
  if (!['objects', 'commondir'].some((name) => existsSync(join(dir, name)))) return false;
  const isTracked = ['--literal-pathspecs', 'ls-files', '--error-unmatch', '--', `${basename(dir)}/HEAD`];
  return (await leadsToRepository(dir)) && (await askGit(dirname(dir), isTracked)) === undefined;
}

/** Whether a folder is a repository, or a file or symlink points to one. */
export async function leadsToRepository(path: string): Promise<boolean> {
  try {
    return (await askGit(dirname(path), ['rev-parse', '--resolve-git-dir', path])) !== undefined;
  } catch (error) {
    throw new ProviderError('refused', `Copying ${path} needs git (${messageOf(error)}). Install git, or exclude it.`);
  }
}
