import type { NextStep, ResourceRecord, RunRecord } from '../../projections/record.js';
import { plain } from '../../views/plain.js';
import { artifactsDetail, checkpointDetail, isOpen, resourceDetail, taskDetail, usageDetail } from './details.js';
import { type Colors, colorsOf, table, time } from './words.js';

export function phaseWords({ phase, task, cleanup }: RunRecord): string {
  if (task.parked) return cleanup.resources.host ? 'open session' : 'resources in use';
  return phase.replace('-', ' ');
}

export function paintPhase({ phase }: RunRecord, colors: Colors): (text: string) => string {
  if (phase === 'complete') return colors.green;
  return phase === 'failed' || phase === 'needs-reconciliation' ? colors.red : colors.yellow;
}

function rank(resource: ResourceRecord): number {
  return isOpen(resource) ? 0 : resource.status === 'written-off' ? 1 : 2;
}

function markOf(resource: ResourceRecord, { phase }: RunRecord, colors: Colors): string {
  if (resource.status === 'written-off') return colors.yellow('!');
  if (!isOpen(resource)) return colors.green('✓');
  if (resource.waitingFor.length > 0) return colors.yellow('•');
  return resource.resting || phase === 'needs-reconciliation' ? colors.red('✗') : colors.yellow('•');
}

function nextLines(next: readonly NextStep[], colors: Colors): string[] {
  // Several resting regions may name one command.
  const steps = next.filter(({ command }, at) => next.findIndex((step) => step.command === command) === at);
  const rows = steps.map(({ command, why, notBefore }) => [
    command,
    colors.dim(`# ${why}${notBefore ? `, from ${time(notBefore)}` : ''}`),
  ]);
  return table(rows).map((line, at) => `${at === 0 ? 'Next:' : '  or:'} ${line}`);
}

/** A record for a terminal, with what is open first. */
export function recordLines(record: RunRecord, colors: Colors = colorsOf()): string[] {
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
  const next = nextLines(record.next, colors);
  return [
    retryOf === null ? title : `${title}  (the retry of ${retryOf})`,
    '',
    ...resourceLines,
    '',
    ...rows.slice(resources.length).map((row) => `  ${row}`),
    ...(next.length > 0 ? ['', ...next] : []),
  ];
}
