import { existsSync } from 'node:fs';
import { basename, dirname, join, relative } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { shellQuote } from '../../util/shell-quote.js';
import { askGit, git } from './git.js';

/**
 * The nearest folder with a `.git`, at or above this one. Git is not asked, because a git that is missing or refuses
 * must not turn into "copy the ignored files too".
 */
export function workTreeTop(dir: string): string | undefined {
  if (existsSync(join(dir, '.git'))) return dir;
  return dirname(dir) === dir ? undefined : workTreeTop(dirname(dir));
}

/** Why a copy of this folder cannot be a git repository, or undefined if it can. */
export function repositoryProblem(dir: string): string | undefined {
  const top = workTreeTop(dir);
  if (top === dir) return undefined;
  const need = `--git (or --include .git) needs the top folder of a git work tree, and ${dir} is`;
  if (top === undefined) return `${need} not in one. Name one with --in, or leave the flag out.`;
  return `${need} below it. Use --in ${shellQuote(top)} --workdir ${shellQuote(relative(top, dir))}`;
}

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
