import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** A git hook sets these, and they would point git at the hook's repository in place of the folder's own. */
const REPOSITORY_VARIABLES = [
  'GIT_ALTERNATE_OBJECT_DIRECTORIES',
  'GIT_COMMON_DIR',
  'GIT_CONFIG',
  'GIT_DIR',
  'GIT_INDEX_FILE',
  'GIT_OBJECT_DIRECTORY',
  'GIT_WORK_TREE',
];

interface GitOptions {
  readonly env?: Readonly<Record<string, string>>;
  /** Its standard input. */
  readonly lines?: readonly string[];
  readonly signal?: AbortSignal | undefined;
}

/** What a git command prints in a folder, less the last line break. It rejects if the command fails. */
export async function git(cwd: string, args: readonly string[], options: GitOptions = {}): Promise<string> {
  const { lines = [], signal } = options;
  const inherited = Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.includes(name));
  // With no protocol allowed, a partial clone cannot fetch what it lacks into the user's repository.
  const env = { ...Object.fromEntries(inherited), GIT_ALLOW_PROTOCOL: '', ...options.env };
  const settings = { cwd, env, signal, maxBuffer: Number.POSITIVE_INFINITY };
  const running = promisify(execFile)('git', ['-c', 'core.fsmonitor=false', ...args], settings);
  // A git that leaves before it has read its input reports that by its exit code.
  running.child.stdin?.on('error', () => {}).end(lines.map((line) => `${line}\n`).join(''));
  return (await running).stdout.replace(/\n$/, '');
}

/** The same for a command whose failure is an answer, given as undefined. A git that cannot be started still rejects. */
export function askGit(cwd: string, args: readonly string[]): Promise<string | undefined> {
  return git(cwd, args).catch((error: { code?: unknown }) => {
    if (typeof error.code !== 'number') throw error;
    return undefined;
  });
}
