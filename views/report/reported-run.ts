import type { RunEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { recordOf } from '../../projections/completion.js';
import { planOf } from '../../projections/projection.js';
import { hasFailedTask, isOpenRun, isUnbegun } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';

/** What a report can say that the runs' events cannot. The page claims nothing about a part that is left out. */
export interface ReportOptions {
  /** The default is now. */
  readonly writtenAt?: Date;
  /** The ids that `controller.list({ stuck: true })` gives. Events cannot show that a driver has died. */
  readonly stuck?: readonly string[];
  /** The ids of the runs whose saved files are no longer in the store. */
  readonly pruned?: readonly string[];
  /** What `controller.output` gives, by run id. The page holds the end of each that belongs to a failed task. */
  readonly outputs?: ReadonlyMap<string, Uint8Array | null>;
  /** The records of these runs' retries, where they are not on the page themselves. */
  readonly retries?: readonly RunRecord[];
  /** The runs whose logs cannot be read. */
  readonly damaged?: readonly { readonly runId: string; readonly open: boolean; readonly message: string }[];
  /** How many older closed runs are left out. */
  readonly olderRuns?: number;
  /** Completes each command of closeout's that the page advises, such as with the `--store` that it needs. */
  readonly advise?: (command: string) => string;
}

/** One run, with all that is known of it. */
export interface ReportedRun {
  readonly events: readonly RunEvent[];
  readonly plan: Plan;
  readonly record: RunRecord;
  readonly hasHost: boolean;
  /** It moves no further until someone acts. */
  readonly isStuck: boolean;
  /** It waits for a worker to begin it. */
  readonly isQueued: boolean;
  readonly isPruned: boolean;
  /** Null if none is kept, and undefined if that is not known or it is not to be shown. */
  readonly output: Uint8Array | null | undefined;
  readonly retry: RunRecord | undefined;
  readonly advise: (command: string) => string;
}

export function reportedRuns(runs: readonly (readonly RunEvent[])[], options: ReportOptions): ReportedRun[] {
  const [stuck, pruned] = [new Set(options.stuck), new Set(options.pruned)];
  const read = runs.map((events) => ({ events, plan: planOf(events), record: recordOf(events) }));
  const known = [...(options.retries ?? []), ...read.map(({ record }) => record)];
  const retries = new Map(known.map((record) => [record.retryOf, record]));
  return read.map(({ events, plan, record }) => ({
    events,
    plan,
    record,
    hasHost: 'host' in record.cleanup.resources,
    isStuck: isOpenRun(record) && (stuck.has(record.runId) || record.phase === 'needs-reconciliation'),
    isQueued: isUnbegun(record, plan),
    isPruned: pruned.has(record.runId),
    output: hasFailedTask(record) ? options.outputs?.get(record.runId) : undefined,
    retry: retries.get(record.runId),
    advise: options.advise ?? String,
  }));
}
