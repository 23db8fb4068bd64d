import { buffer } from 'node:stream/consumers';
import type { Report } from '../../events/report.js';
import type { TaskSpec } from '../host.js';
import type { Control } from '../protocol/control.js';
import { LOST, parseTaskPlan, reportOfEnvelope, taskPlanOf } from '../protocol/envelope.js';
import { linuxSignalName } from '../protocol/status.js';
import { packed, type TarEntry } from '../tar.js';
import { malformed, parseBlob } from './answer.js';
import { commandControl } from './commands.js';
import { type Link, MAX_WAIT_MS } from './link.js';
import type { OutputReader } from './output.js';
import { commandScript, exportLines, maskedJson, surroundings, taskVariables, words } from './scripts.js';

/** The protocol's verbs, as calls to the kit's program. */
export function kitControl(link: Link, output: OutputReader): Control {
  return {
    ...commandControl(link, output),
    start: (task) => startTask(link, task),
    report: (waitMs) => awaitReport(link, waitMs),
    output: (cursor, waitMs) => output.ofTask(link, cursor, waitMs),
    finish: async (exitCode) => reportOf(await link.ask('finish', exitCode)),
    async stop(unstartedOnly) {
      const [claim] = await link.job('stop', unstartedOnly ? 'unstarted-only' : 'whole-tree');
      if (claim !== 'shut-out' && claim !== 'started') throw malformed('it names no claim');
      return claim;
    },
  };
}

/** The files of the task's folder, which `scripts/supervisor.sh` reads. */
function filesOf(task: TaskSpec, root: string): Record<string, string> {
  const { phases, secrets, assets } = task;
  const checks = Object.entries(assets).map((pair) => `co_check_asset ${words(...pair)}\n`);
  return {
    'plan.json': JSON.stringify(taskPlanOf(task)),
    'masked.json': maskedJson(task),
    'task.sh': `${taskVariables(task)}\nco_assets() {\n:\n${checks.join('')}}\n`,
    'env.sh': [
      `{ [ -d "$HOME" ] && [ -w "$HOME" ] && [ "$HOME" != / ]; } || ${exportLines({ HOME: `${root}/home` })}`,
      'USER=$(id -un 2>/dev/null) && export USER LOGNAME="$USER"\n',
      exportLines({ TMPDIR: `${root}/tmp`, GIT_CEILING_DIRECTORIES: root }),
      surroundings(task, (name) => `${root}/secrets/${name}`),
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
  return reportOfEnvelope(parseTaskPlan(plan), envelope, linuxSignalName);
}

async function startTask(link: Link, task: TaskSpec): Promise<Report> {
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

async function awaitReport(link: Link, waitMs: number): Promise<Report> {
  const until = performance.now() + waitMs;
  for (let hasRun = false; ; hasRun = true) {
    const leftMs = Math.max(0, Math.ceil(until - performance.now()));
    const report = reportOf(await link.ask('report', Math.min(leftMs, MAX_WAIT_MS)));
    if (hasRun && report.state === 'not-started') return LOST;
    if (report.state !== 'running' || leftMs <= MAX_WAIT_MS) return report;
  }
}
