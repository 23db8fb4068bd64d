import type { Plan } from '../../events/request.js';
import type { Activity } from '../../machines/activity.js';
import { isOpenResource, isPlatformFailure, isUnbegun } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';
import { jobOf } from '../../views/job.js';
import { lateReportNote } from '../../views/late-report.js';
import { plain } from '../../views/plain.js';
import { platformCause, sessionDetail } from './details.js';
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

/** `activity` says who has the run, if it is open. */
export function listRow(record: RunRecord, plan: Plan, colors: Colors, activity?: Activity): string {
  const { runId, requestedAt, phase, task, artifacts, cleanup, source, expiresAt } = record;
  const causes = activity === 'stuck' || phase === 'needs-reconciliation' ? causesOf(record, plan) : [];
  const isPlatforms = isPlatformFailure(record);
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
    activity === 'queued' && 'waits for a worker',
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
  /** The machine on which a worker began these runs, if they were queued. */
  readonly machine: string | null;
  readonly cause: string;
  /** The newest error, as an example. Messages hold ids, so they cannot be the key. */
  readonly message: string | null;
  readonly runIds: string[];
}

function causesOf(record: RunRecord, plan: Plan): Omit<StuckGroup, 'machine' | 'runIds'>[] {
  const { phase, task, cleanup, artifacts } = record;
  // A run from `acquire` has no host, so its first resource stands for it.
  const host = cleanup.resources.host ?? Object.values(cleanup.resources)[0];
  if (phase !== 'needs-reconciliation') {
    const bound = [host, ...Object.values(cleanup.resources)].find(
      (one) => one.instance !== null && isOpenResource(one),
    );
    const cause = task.parked ? 'due to end' : isUnbegun(record, plan) ? 'no worker began it in time' : 'no driver';
    return [{ scope: (bound ?? host).scope, instance: bound?.instance ?? null, cause, message: null }];
  }
  const { scope, instance } = host;
  const held = {
    scope,
    instance,
    cause: 'host held for unsaved artifacts',
    message: artifacts.errors.at(-1)?.message ?? null,
  };
  const resting = Object.entries(cleanup.resources).filter(
    ([, resource]) => resource.resting && isOpenResource(resource),
  );
  const causes = resting.map(([name, { scope, instance, foreign, id, errors, detail }]) => {
    const error = errors.findLast(({ resolvedBy }) => resolvedBy === null);
    const failed = error ? `${error.call} failed (${error.kind})` : 'still present';
    const cause = foreign ? 'has another owner' : id === null ? 'create unconfirmed' : failed;
    return { scope, instance, cause: `${name} ${cause}`, message: error?.message ?? detail };
  });
  return artifacts.held ? [held, ...causes] : causes;
}

/** Groups stuck runs by place and cause, largest group first. A run that is stuck in two ways is in two groups. */
export async function groupStuck(
  records: AsyncIterable<RunRecord>,
  planOf: (runId: string) => Promise<Plan>,
): Promise<StuckGroup[]> {
  const groups = new Map<string, StuckGroup>();
  for await (const record of records) {
    for (const cause of causesOf(record, await planOf(record.runId))) {
      const key = JSON.stringify([cause.scope, cause.instance, record.machine, cause.cause]);
      const group = groups.get(key) ?? { ...cause, machine: record.machine, runIds: [] };
      groups.set(key, group);
      group.runIds.push(record.runId);
    }
  }
  return [...groups.values()].sort((a, b) => b.runIds.length - a.runIds.length);
}

export function groupLines({ scope, instance, machine, cause, message, runIds }: StuckGroup, colors: Colors): string[] {
  const example = message === null ? [] : [`    ${plain(shortened(message))}`];
  const place = [scope, instance && `on ${instance}`, machine && `begun on ${machine}`].filter(Boolean).join(', ');
  const title = `${counted(runIds.length, 'run')} in ${plain(place)}: ${plain(cause)}`;
  return [`${colors.red('✗')} ${title}`, ...example, `    ${colors.dim(some(runIds))}`];
}
