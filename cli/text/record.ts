import { isOpenResource } from '../../projections/queries.js';
import type { NextStep, ResourceRecord, RunRecord } from '../../projections/record.js';
import { plain } from '../../views/plain.js';
import { advised, passwordNote } from '../advice.js';
import { artifactsDetail, checkpointDetail, resourceDetail, taskDetail, usageDetail } from './details.js';
import { type Colors, colorsOf, table, time } from './words.js';

/** The record's phase is `failed` for every closed run that is not complete, which would mislead for a cancelled one. */
export function shownPhase({ phase, task }: RunRecord): RunRecord['phase'] | 'cancelled' {
  return phase === 'failed' && task.outcome === 'cancelled' ? 'cancelled' : phase;
}

export function phaseWords(record: RunRecord): string {
  if (record.task.parked) return record.cleanup.resources.host ? 'open session' : 'resources in use';
  return shownPhase(record).replace('-', ' ');
}

export function paintPhase(record: RunRecord, colors: Colors): (text: string) => string {
  const phase = shownPhase(record);
  if (phase === 'complete') return colors.green;
  return phase === 'failed' || phase === 'needs-reconciliation' ? colors.red : colors.yellow;
}

function rank(resource: ResourceRecord): number {
  return isOpenResource(resource) ? 0 : resource.status === 'written-off' ? 1 : 2;
}

function markOf(resource: ResourceRecord, { phase }: RunRecord, colors: Colors): string {
  if (resource.status === 'written-off') return colors.yellow('!');
  if (!isOpenResource(resource)) return colors.green('✓');
  if (resource.waitingFor.length > 0) return colors.yellow('•');
  return resource.resting || phase === 'needs-reconciliation' ? colors.red('✗') : colors.yellow('•');
}

/** Commands to choose from, each with its reason, after an empty line. */
export function adviceLines(
  steps: readonly (readonly [command: string, why: string])[],
  colors = colorsOf(),
): string[] {
  const rows = table(steps.map(([command, why]) => [advised(command), why && colors.dim(`# ${why}`)]));
  const lines = rows.map((line, at) => `${at === 0 ? 'Next:' : '  or:'} ${line}`);
  return lines.length === 0 ? [] : ['', ...lines, ...passwordNote()];
}

function nextLines(next: readonly NextStep[], colors: Colors): string[] {
  // Several resting regions may name one command.
  const steps = next.filter(({ command }, at) => next.findIndex((step) => step.command === command) === at);
  return adviceLines(
    steps.map(({ command, why, notBefore }) => [command, `${why}${notBefore ? `, from ${time(notBefore)}` : ''}`]),
    colors,
  );
}

/** A record for a terminal, with what is open first. `job` says which job it is. */
export function recordLines(record: RunRecord, colors: Colors = colorsOf(), job: readonly string[] = []): string[] {
  const { task, artifacts, usage, retryOf } = record;
  const { checkpoint } = artifacts;
  const resources = Object.entries(record.cleanup.resources)
    .toReversed()
    .sort(([, a], [, b]) => rank(a) - rank(b));
  const rows = table([
    ...resources.map(([name, resource]) => [
      `  ${plain(name)}`,
      resource.status,
      plain(resourceDetail(resource, record)),
    ]),
    ['task', task.outcome ?? (task.parked ? 'open' : 'pending'), plain(taskDetail(record))],
    ['artifacts', artifacts.status, plain(artifactsDetail(record))],
    ...(checkpoint ? [['checkpoint', checkpoint.status, plain(checkpointDetail(checkpoint, record.runId))]] : []),
    ['cleanup', record.cleanup.status, ''],
    ['usage', usage.status, usageDetail(record)],
  ]);
  const resourceLines = resources.flatMap(([, resource], at) => {
    const { id, name, scope, instance, manualRestore } = resource;
    const row = `  ${markOf(resource, record, colors)}${rows[at]?.slice(1)}`;
    if (rank(resource) === 2) return [row];
    const more = [
      id === null ? `name ${name}` : `id ${id}`,
      `in ${scope}`,
      instance && `on ${instance}`,
      manualRestore && `by hand: ${manualRestore}`,
    ];
    return [row, ...more.flatMap((text) => (text ? `      ${colors.dim(plain(text))}` : []))];
  });

  const title = `${colors.bold(`run ${record.runId}`)}  ${paintPhase(record, colors)(phaseWords(record))}`;
  return [
    retryOf === null ? title : `${title}  (the retry of ${retryOf})`,
    '',
    ...(job.length > 0 ? [...job, ''] : []),
    ...resourceLines,
    '',
    ...rows.slice(resources.length).map((row) => `  ${row}`),
    ...nextLines(record.next, colors),
  ];
}
