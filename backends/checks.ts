import { ProviderError } from '../events/errors.js';
import { pathProblem, tidyPath } from '../util/paths.js';
import type { ExecSpec } from './host.js';

// What every host refuses, in the same words.

export function refuse(message: string): never {
  throw new ProviderError('refused', message);
}

/** The one spelling of a path in the workspace. */
export function checkedPath(path: string): string {
  const problem = pathProblem(path);
  return problem ? refuse(`The path ${JSON.stringify(path)} ${problem}.`) : tidyPath(path);
}

/** The system would cut a string at its first NUL, and so run something other than what was asked for. */
export function checkCommand({ argv, env = {}, cwd }: ExecSpec): void {
  if (argv.length === 0) refuse('A command needs at least the name of a program.');
  if (argv.some((argument) => argument.includes('\0'))) refuse('An argument contains a NUL byte.');
  const problem = cwd === undefined ? undefined : pathProblem(cwd);
  if (problem) refuse(`The folder ${JSON.stringify(cwd)} ${problem}.`);
  checkEnv(env);
}

export function checkEnv(env: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(env)) {
    if (name === '' || name.includes('=') || `${name}${value}`.includes('\0')) {
      refuse(`The variable ${JSON.stringify(name)} has an empty name, "=" in its name, or a NUL byte.`);
    }
  }
}

export function checkExitCode(exitCode: number): void {
  if (Number.isInteger(exitCode) && exitCode >= 0 && exitCode <= 255) return;
  refuse(`An exit code is a whole number from 0 to 255, and ${exitCode} is not.`);
}
