import type { Plan } from '../../events/request.js';
import type { RunRecord } from '../../projections/record.js';
import { jobOf } from '../../views/job.js';
import { lateReportNote } from '../../views/late-report.js';
import { plain } from '../../views/plain.js';
import { isOpen, platformCause, sessionDetail } from './details.js';
import { tagWords } from './job.js';
import { paintPhase, shownPhase } from './record.js';
import { type Colors, counted, duration, shortened, some, time } from './words.js';

/** The columns' widths are fixed, so that rows can be printed as they are read. */
const widths = [16, 10, 20, 13, 11, 10, 32];

function row(cells: readonly string[], paintThird: (text: string) => string = String): string {
  const padded = cells.map((cell, at) => cell.padEnd(widths[at] ?? 0));
  return padded
    .with(2, paintThird(padded[2] ?? ''))
    .join('  ')
    .trimEnd();
}

export const listHeading = row(['RUN', 'REQUESTED', 'PHASE', 'TASK', 'TOOK', 'BACKEND', 'COMMAND', 'NOTES']);

function outcomeOf({ cleanup, task: { outcome, reason, exitCode, threw, parked } }: RunRecord): string {
  if (parked) return cleanup.resources.host ? 'session' : 'in use';
  if (reason === 'exit-code') return threw ? 'threw' : `exit ${exitCode}`;
  return reason === 'sandbox-unavailable' ? 'unavailable' : (reason ?? outcome ?? '-');
}

export function listRow(record: RunRecord, plan: Plan, colors: Colors, isStuck: boolean): string {
  const { runId, requestedAt, phase, task, artifacts, cleanup, source, expiresAt } = record;
  const causes = isStuck || phase === 'needs-reconciliation' ? causesOf(record) : [];
  const isPlatforms = task.outcome === 'unresolved' || task.reason === 'sandbox-unavailable';
  const why = isPlatforms ? platformCause(record) : '';
  const notes = [
    plain(shortened(why, 160)),
    task.failedPhase !== null && task.failedPhase !== 'task' && `in phase ${plain(task.failedPhase)}`,
    task.reason === 'killed' && (task.outOfMemory ? 'out of memory' : plain(`by ${task.signal}`)),
    task.threw && !isPlatforms && plain(shortened(task.detail ?? '', 160)),
    // A create's error is often the task's cause too, which is given above.
    ...causes.map(({ cause, message }) =>
      plain(message === null || why.includes(message) ? cause : `${cause}: ${shortened(message, 160)}`),
    ),
    ...Object.entries(cleanup.resources).map(
      ([name, { waitingFor }]) =>
        waitingFor.length > 0 && `${name} waits for ${waitingFor.join(', ')} until ${time(expiresAt)}`,
    ),
    // Only that instance can clean the run up, and it may be another machine's.
    ...new Set(causes.map(({ instance }) => instance && `on ${plain(instance)}`)),
    causes.length > 0 && record.machine && `begun on ${plain(record.machine)}`,
    task.parked && sessionDetail(record),
    lateReportNote(task),
    cleanup.status === 'written-off' && 'written off',
    artifacts.status === 'missing' && 'artifacts missing',
    source && plain(shortened(source, 40)),
    shortened(tagWords(record), 160),
  ];
  // The time of day for today's runs, and the date for older ones.
  const when = time(requestedAt).slice(0, 10);
  const took = task.durationMs === null ? '-' : duration(task.durationMs);
  const cells = [runId, when, shownPhase(record), outcomeOf(record), took, plain(record.backend)];
  return row([...cells, shortened(jobOf(plan), 60), notes.filter(Boolean).join(', ')], paintPhase(record, colors));
}

/** Stuck runs that have one thing in common. */
export interface StuckGroup {
  readonly scope: string;
  /** The instance that holds the resource, where its provider names one. */
  readonly instance: string | null;
  readonly cause: string;
  /** The newest error, as an example. Messages hold ids, so they cannot be the key. */
  readonly message: string | null;
  readonly runIds: string[];
}

function causesOf({ phase, task, cleanup, artifacts }: RunRecord): Omit<StuckGroup, 'runIds'>[] {
  // A run from `acquire` has no host, so its first resource stands for it.
  const host = cleanup.resources.host ?? Object.values(cleanup.resources)[0];
  if (phase !== 'needs-reconciliation') {
    const bound = [host, ...Object.values(cleanup.resources)].find((one) => one.instance !== null && isOpen(one));
    const cause = task.parked ? 'due to end' : 'no driver';
    return [{ scope: (bound ?? host).scope, instance: bound?.instance ?? null, cause, message: null }];
  }
  const { scope, instance } = host;
  const held = {
    scope,
    instance,
    cause: 'host held for unsaved artifacts',
    message: artifacts.errors.at(-1)?.message ?? null,
  };
  const resting = Object.entries(cleanup.resources).filter(([, resource]) => resource.resting && isOpen(resource));
  const causes = resting.map(([name, { scope, instance, foreign, id, errors, detail }]) => {
    const error = errors.findLast(({ resolvedBy }) => resolvedBy === null);
    const failed = error ? `${error.call} failed (${error.kind})` : 'still present';
    const cause = foreign ? 'has another owner' : id === null ? 'create unconfirmed' : failed;
    return { scope, instance, cause: `${name} ${cause}`, message: error?.message ?? detail };
  });
  return artifacts.held ? [held, ...causes] : causes;
}

/** Groups stuck runs by scope, instance and cause, largest group first. A run that is stuck in two ways is in two groups. */
export async function groupStuck(records: AsyncIterable<RunRecord>): Promise<StuckGroup[]> {
  const groups = new Map<string, StuckGroup>();
  for await (const record of records) {
    for (const cause of causesOf(record)) {
      const key = JSON.stringify([cause.scope, cause.instance, cause.cause]);
      const group = groups.get(key) ?? { ...cause, runIds: [] };
      groups.set(key, group);
      group.runIds.push(record.runId);
    }
  }
  return [...groups.values()].sort((a, b) => b.runIds.length - a.runIds.length);
}

export function groupLines({ scope, instance, cause, message, runIds }: StuckGroup, colors: Colors): string[] {
  const example = message === null ? [] : [`    ${plain(shortened(message))}`];
  const place = instance === null ? scope : `${scope}, on ${instance}`;
  const title = `${counted(runIds.length, 'run')} in ${plain(place)}: ${plain(cause)}`;
  return [`${colors.red('✗')} ${title}`, ...example, `    ${colors.dim(some(runIds))}`];
}
