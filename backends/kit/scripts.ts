import { hash, randomInt } from 'node:crypto';
import { shellQuote } from '../../util/shell-quote.js';
import { checkEnv, checkedPath, refuse } from '../checks.js';
import type { ExecSpec, TaskSpec } from '../host.js';
import { secretValues } from '../mask.js';
import { taskPlanOf } from '../protocol/envelope.js';
import { lookbackOf } from '../protocol/folder.js';

// The shell code that describes a task and its commands, in a sandbox of the kit's or in a container.

type Env = Readonly<Record<string, string>>;

const isIdentifier = (name: string): boolean => /^[A-Za-z_][A-Za-z0-9_]*$/.test(name);

export function words(...all: readonly string[]): string {
  if (all.some((word) => word.includes('\0'))) refuse('A command or variable cannot hold a NUL byte.');
  return all.map(shellQuote).join(' ');
}

/** Sets the variables whose names a shell can spell. `export` is built in, so no command line shows a value. */
export function exportLines(env: Env): string {
  checkEnv(env);
  const pairs = Object.entries(env).filter(([name]) => isIdentifier(name));
  return pairs.map((pair) => `export ${words(pair.join('='))}\n`).join('');
}

/** Adds to the shell's arguments what sets the variables that `exportLines` leaves out, such as `discovery.type`. */
function wrapperLine(env: Env): string {
  const pairs = Object.entries(env).filter(([name]) => !isIdentifier(name));
  return pairs.length === 0 ? '' : `set -- "$@" /usr/bin/env -- ${words(...pairs.map((pair) => pair.join('=')))}\n`;
}

function enterLine(folder: string): string {
  const path = checkedPath(folder);
  const complaint = `printf 'closeout: cannot enter %s/%s\\n' "$PWD" ${words(path)} >&2`;
  return path === '.' ? ':\n' : `cd -P ${words(`./${path}`)} 2>/dev/null || { ${complaint}; exit 126; }\n`;
}

/**
 * The end of a task's `env.sh`, which comes before each `commandScript`. `secretPath` says where the task finds a secret
 * file.
 */
export function surroundings(
  { env, secrets, runId, workdir = '.' }: TaskSpec,
  secretPath: (name: string) => string,
): string {
  const files = Object.keys(secrets.files ?? {}).map((name) => [name, secretPath(name)]);
  const given: Env = { ...secrets.env, ...Object.fromEntries(files) };
  const badName = Object.keys(given).find((name) => !isIdentifier(name));
  if (badName !== undefined) refuse(`Name the secret ${JSON.stringify(badName)} with letters, digits and _ only.`);
  // The shell has set PWD to the folder in which the task starts.
  const { PWD, ...others } = env;
  const exports = exportLines({ ...others, ...given, CLOSEOUT_RUN_ID: runId });
  return `${exports}co_enter_workdir() {\n${enterLine(workdir)}}\nset --\n${wrapperLine(env)}`;
}

/** What the task's user runs, in the workspace and after the task's `env.sh`, to become a command. */
export function commandScript({ argv, env = {}, cwd }: ExecSpec): string {
  const complaint = 'closeout: a program with = in its path cannot get a variable whose name a shell cannot spell';
  return [
    cwd === undefined ? 'co_enter_workdir\n' : enterLine(cwd),
    exportLines(env),
    wrapperLine(env),
    // env would take it for one more variable, and run its first argument.
    argv[0]?.includes('=') ? `[ $# = 0 ] || { echo '${complaint}' >&2; exit 126; }\n` : '',
    `exec "$@" ${words(...argv)} 3<&- 4<&-\n`,
  ].join('');
}

/** A task's `masked.json`, from which any process learns what to mask in its output. */
export function maskedJson({ secrets }: TaskSpec): string {
  return JSON.stringify(secretValues(secrets));
}

/** What the scripts know of a task, as one line of assignments. */
export function taskVariables(task: TaskSpec): string {
  const { deadlineMs, hasFinally } = taskPlanOf(task);
  const count = task.phases.length;
  return [
    `co_deadline=${deadlineMs} co_task_mark=${randomInt(1e8, 9e8)}`,
    `co_phase_count=${count} co_last_always=${hasFinally ? count - 1 : -1}`,
    `co_lookback=${lookbackOf(secretValues(task.secrets))} co_masked=${hash('sha256', maskedJson(task))}`,
  ].join(' ');
}
