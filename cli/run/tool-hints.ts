import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname } from 'node:path';
import type { Backend } from '../../backends/backend.js';
import { isWithin } from '../../backends/file-patterns.js';
import { NODE_TOOLS, systemView } from '../../backends/local/bubblewrap.js';
import { findProgram, pathFolders } from '../../backends/local/programs.js';
import { realPath, resolveRoot } from '../../backends/local/root.js';
import { findToolchains, prefixOf } from '../../backends/local/toolchains.js';
import { type Mount, mountsOf } from '../../backends/mounts.js';
import type { RunRequest } from '../../controller/requests/request.js';
import type { RunRecord } from '../../projections/record.js';
import { shellQuote } from '../../util/shell-quote.js';
import { some } from '../text/words.js';

/** A shell's and a loader's exit codes for a program that cannot be run, or whose library cannot be found. */
const CANNOT_RUN = [126, 127];
/** These shims read the default versions from the user's home, so they can fail although their data is found. */
const HOME_SHIMS = /(asdf|mise)\/shims\//;
/** Where a shell command can begin, and the variables that may come before it. */
const COMMAND_START = /(?:^|[;&|(`\n])\s*(?:\w+=\S*\s+|(?:exec|env|time)\s+)*([\w./+-]+)/g;

/** After a local task has failed, names the flag for a tool that works for the user, and perhaps not in a task. */
export function toolHints({ task }: RunRecord, request: RunRequest, backend: Backend): string[] {
  if (!task.exitCode || !backend.providers.host.scope.startsWith('local:')) return [];
  const programs = programsOf(request);
  const cannotRun = CANNOT_RUN.includes(task.exitCode);
  const { isolate, mounts } = request.params?.host ?? {};
  const hidden = isolate === true ? hiddenToolHint(programs, cannotRun, mountsOf(mounts)) : undefined;
  const hint = hidden ?? homeHint(programs);
  return hint ? [hint] : [];
}

/** The programs that the request's commands start, where the caller's PATH has them. */
function programsOf({ argv, phases = [] }: RunRequest): string[] {
  const names = [argv ?? [], ...phases.map((phase) => phase.argv)].flatMap(([name = '', flag = '', script = '']) => [
    name,
    ...(/^-\w*c$/.test(flag) ? [...script.matchAll(COMMAND_START)].map(([, word = '']) => word) : []),
  ]);
  return names.flatMap((name) => findProgram(name, name.startsWith('/') ? '/' : undefined) ?? []);
}

function hiddenToolHint(programs: readonly string[], cannotRun: boolean, mounts: readonly Mount[]): string | undefined {
  const { isShown } = systemView(
    resolveRoot(undefined),
    mounts.map(({ target }) => target),
  );
  const isHidden = (path: string): boolean => !isShown(path);
  // The sandbox shows a Node tool by itself, so such a tool is at fault only if it cannot start.
  const suspects = programs.filter((path) => cannotRun || !isNodeTool(path));
  const files = suspects.flatMap((path) => [path, realPath(path)]).filter(isHidden);
  if (files.length > 0) {
    const folders = [...new Set(files.map(folderToShow))];
    const outermost = folders.filter((path) => !folders.some((other) => other !== path && isWithin(path, other)));
    const flags = outermost.map((path) => `--mount ${shellQuote(`${path}:${path}:ro`)}`);
    return `an isolated task does not see what is installed with ${files[0]}. If it needs that, add ${flags.join(' ')}`;
  }
  const folders = cannotRun ? pathFolders().filter((path) => existsSync(path) && isHidden(path)) : [];
  if (folders.length === 0) return undefined;
  return `an isolated task does not see ${some(folders)} on your PATH. To show a folder, add --mount DIR:DIR:ro`;
}

function folderToShow(program: string): string {
  const folder = prefixOf(dirname(program)) ?? dirname(program);
  return folder === '/' || isWithin(homedir(), folder) ? program : folder;
}

function homeHint(programs: readonly string[]): string | undefined {
  const { paths } = findToolchains();
  const isKnown = (path: string): boolean =>
    isNodeTool(path) || path.includes('/node_modules/') || paths.some((part) => isWithin(path, part));
  const program = programs.find((path) => HOME_SHIMS.test(path) || (isWithin(path, homedir()) && !isKnown(path)));
  const advice = 'name them with --env NAME=VALUE, or show them with --isolate and --mount';
  return program && `a task has its own HOME. If ${program} needs files in yours, ${advice}`;
}

function isNodeTool(path: string): boolean {
  return NODE_TOOLS.includes(basename(path));
}
