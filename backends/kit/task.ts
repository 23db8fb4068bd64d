import { randomInt } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import type { Handshake, Pin, Report } from '../../events/report.js';
import { checkExitCode, refuse } from '../checks.js';
import { parseTaskPlan, reportOfEnvelope, taskPlanOf } from '../envelope-report.js';
import type { TaskSpec } from '../host.js';
import { pinned, versionIn } from '../pins.js';
import { packed, type TarEntry } from '../tar.js';
import { malformed, parseBlob } from './answer.js';
import type { Link } from './link.js';
import { commandScript, exportLines, maskingOf, surroundings, taskExports, words } from './scripts.js';
import { signalName } from './status.js';

/** The longest that one command waits in the sandbox. */
export const MAX_WAIT_MS = 10_000;

export async function handshake(link: Link, own: Pin, wanted: Pin): Promise<Handshake> {
  const { tools, assets } = pinned([own, wanted]);
  const names = [...tools.map((name) => `tool:${name}`), ...assets.map((path) => `asset:${path}`)];
  const [machine, access, ...lines] = await link.job('handshake', ...names);
  if (lines.length !== names.length) throw malformed('the handshake lacks a line');
  if (access !== 'reachable') {
    link.context.progress(`the task's user cannot enter a folder above ${link.root}, so only relative paths will work`);
  }
  const said = lines.map((line) => Buffer.from(line.slice('said:'.length), 'base64').toString());
  const found = (keys: readonly string[], values: readonly (string | undefined)[]): Record<string, string> =>
    Object.fromEntries(keys.flatMap((key, index) => (values[index] ? [[key, values[index]]] : [])));
  for (const path of assets) link.context.count('asset.read', path);
  return {
    runtimeId: own.runtimeId ?? `linux-${machine}`,
    tools: found(tools, said.map(versionIn)),
    assets: found(
      assets,
      said.slice(tools.length).map((text) => /^[0-9a-f]{64}/.exec(text)?.[0]),
    ),
  };
}

/** The files of the task's folder, which `scripts/supervisor.sh` reads. */
function filesOf(task: TaskSpec, root: string): Record<string, string> {
  const { phases, secrets, assets } = task;
  const plan = taskPlanOf(task);
  if (!(plan.deadlineMs > 0)) refuse('A task needs a deadline above 0.');
  const masking = maskingOf(task);
  const checks = Object.entries(assets).map((pair) => `co_check_asset ${words(...pair)}\n`);
  return {
    'plan.json': JSON.stringify(plan),
    'masked.json': masking.json,
    'task.sh': [
      `co_deadline=${plan.deadlineMs} co_task_mark=${randomInt(1e8, 9e8)} co_phase_count=${phases.length}\n`,
      `co_last_always=${plan.hasFinally ? phases.length - 1 : ''} ${masking.variables}\n`,
      `co_assets() {\n:\n${checks.join('')}}\n`,
    ].join(''),
    'env.sh': [
      surroundings(task, root),
      'USER=$(id -un 2>/dev/null) && export USER LOGNAME="$USER"\n',
      exportLines({ TMPDIR: `${root}/tmp`, GIT_CEILING_DIRECTORIES: root }),
      taskExports(task, (name) => `${root}/secrets/${name}`),
    ].join(''),
    ...Object.fromEntries(phases.map(({ argv }, index) => [`phase-${index}.sh`, commandScript({ argv })])),
    ...Object.fromEntries(
      Object.entries(secrets.files ?? {}).map(([name, { content }]) => [`secret-${name}`, content]),
    ),
  };
}

function reportOf([state, ...rest]: readonly string[]): Report {
  if (state === 'not-started' || state === 'running') return { state };
  if (state !== 'ended') throw malformed('it names no state');
  const [plan, envelope] = rest.map(parseBlob).map((blob) => ('bytes' in blob ? blob.bytes.toString() : undefined));
  return reportOfEnvelope(parseTaskPlan(plan), envelope, signalName);
}

/** Starts the task unless its claim is taken, and reports at once. */
export async function startTask(link: Link, task: TaskSpec): Promise<Report> {
  const entries: TarEntry[] = Object.entries(filesOf(task, link.root)).map(([name, text]) => ({
    header: { name, mode: 0o600 },
    body: Buffer.from(text),
  }));
  entries.push({ header: { name: 'stdin', mode: 0o600, size: task.stdin?.bytes ?? 0 }, body: task.stdin?.read() });
  // An upload needs its folder, which the first verb makes.
  const before = await awaitReport(link, 0);
  if (before.state !== 'not-started') return before;
  return reportOf(await link.job('start', task.stdin ? packed(entries) : await buffer(packed(entries))));
}

/** Waits up to `waitMs` for the task to end. */
export async function awaitReport(link: Link, waitMs: number): Promise<Report> {
  const until = performance.now() + waitMs;
  for (let hasRun = false; ; hasRun = true) {
    const leftMs = Math.max(0, Math.ceil(until - performance.now()));
    const report = reportOf(await link.ask('report', Math.min(leftMs, MAX_WAIT_MS)));
    if (hasRun && report.state === 'not-started') return replaced;
    if (report.state !== 'running' || leftMs <= MAX_WAIT_MS) return report;
  }
}

export const replaced: Report = { state: 'invalid', detail: 'The sandbox has lost the task that it had started.' };

export async function finishTask(link: Link, exitCode: number): Promise<Report> {
  checkExitCode(exitCode);
  const report = reportOf(await link.ask('finish', exitCode));
  return report.state === 'running' ? awaitReport(link, Infinity) : report;
}

export async function stopTask(link: Link, unstartedOnly: boolean): Promise<'shut-out' | 'started'> {
  const [claim] = await link.job('stop', unstartedOnly ? 'unstarted-only' : 'whole-tree');
  if (claim !== 'shut-out' && claim !== 'started') throw malformed('it names no claim');
  return claim;
}
