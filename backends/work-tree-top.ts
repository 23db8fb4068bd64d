import { existsSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { shellQuote } from '../util/shell-quote.js';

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
  const need = `--git needs the top folder of a git work tree, and ${dir} is`;
  if (top === undefined) return `${need} not in one. Name one with --in, or leave the flag out.`;
  return `${need} below it. Use --in ${shellQuote(top)} --workdir ${shellQuote(relative(top, dir))}`;
}
