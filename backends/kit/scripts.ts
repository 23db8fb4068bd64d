import { ProviderError } from '../../events/errors.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import { shellQuote } from '../../util/shell-quote.js';
import { isIdentifier, withNonShellVariables } from '../docker/shell.js';
import type { ExecSpec } from '../host.js';

type Env = Readonly<Record<string, string>>;

export function refuse(message: string): never {
  throw new ProviderError('refused', message);
}

/** The one spelling of a path in the workspace. */
export function checkedPath(path: string): string {
  const problem = pathProblem(path);
  return problem ? refuse(`The path ${JSON.stringify(path)} ${problem}.`) : tidyPath(path);
}

export function words(...all: readonly string[]): string {
  if (all.some((word) => word.includes('\0'))) refuse('A command or variable cannot hold a NUL byte.');
  return all.map(shellQuote).join(' ');
}

/** `export` is built into the shell, so no command line shows a value. */
export function exportLines(env: Env): string {
  const bad = Object.keys(env).find((name) => name === '' || name.includes('='));
  if (bad !== undefined) refuse(`${JSON.stringify(bad)} cannot name a variable.`);
  const pairs = Object.entries(env).filter(([name]) => isIdentifier(name));
  return pairs.map((pair) => `export ${words(pair.join('='))}\n`).join('');
}

/** What the task's user runs, in the workspace and after the task's variables, to become a command. */
export function commandScript({ argv, env = {}, cwd }: ExecSpec): string {
  if (argv.length === 0) refuse('A command needs at least the name of a program.');
  return [
    cwd === undefined ? '' : `co_folder=${words(checkedPath(cwd))}\n`,
    `[ "$co_folder" = . ] || cd -P "./$co_folder" 2>/dev/null || { echo "closeout: cannot enter $PWD/$co_folder" >&2; exit 126; }\n`,
    exportLines(env),
    `exec ${words(...withNonShellVariables(env, argv))} 3<&- 4<&-\n`,
  ].join('');
}
