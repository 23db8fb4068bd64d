import { hasFailed, isOpenRun } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';
import type { ReportedRun } from './reported-run.js';

type Test = (record: RunRecord, run: ReportedRun) => boolean;

const failsFor =
  (wanted: RunRecord['task']['reason']): Test =>
  ({ task }) =>
    task.reason === wanted;

/** Words that the filter takes for a state, and never looks for in a run's text. */
const tests: Readonly<Record<string, Test>> = {
  stuck: (_, { isStuck }) => isStuck,
  open: isOpenRun,
  closed: (record) => !isOpenRun(record),
  failed: hasFailed,
  complete: ({ phase }) => phase === 'complete',
  cancelled: ({ task }) => task.outcome === 'cancelled',
  running: ({ phase, task }, { isStuck }) => phase === 'running' && !task.parked && !isStuck,
  queued: (_, { isQueued, isStuck }) => isQueued && !isStuck,
  session: (_, { plan, hasHost }) => hasHost && plan.request.session !== undefined,
  retried: (_, { retry }) => retry !== undefined,
  pruned: (_, { isPruned }) => isPruned,
  success: ({ task }) => task.outcome === 'success',
  failure: ({ task }) => task.outcome === 'failure',
  unresolved: (record) => isOpenRun(record) || record.task.outcome === 'unresolved',
  timeout: failsFor('timeout'),
  killed: failsFor('killed'),
  idle: failsFor('idle'),
  missing: ({ artifacts }) => artifacts.status === 'missing',
  verified: ({ cleanup }) => cleanup.status === 'verified',
  damaged: () => false,
};

export const keywords: readonly string[] = Object.keys(tests);

export function keywordsOf(run: ReportedRun): string[] {
  const { exitCode } = run.record.task;
  return [
    ...keywords.filter((word) => tests[word]?.(run.record, run)),
    ...(exitCode === null ? [] : [`exit-${exitCode}`]),
  ];
}
