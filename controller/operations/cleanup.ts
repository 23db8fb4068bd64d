import { decide } from '../../machines/operator.js';
import { restore } from '../../machines/restore.js';
import { recordOf } from '../../projections/completion.js';
import type { RunRecord } from '../../projections/record.js';
import { readChecked } from '../../stores/codec.js';
import type { Head } from '../../stores/store.js';
import { eachAtMost } from '../../util/each-at-most.js';
import { messageOf } from '../../util/message-of.js';
import { steadyClock } from '../../util/steady-clock.js';
import type { Driver } from '../driving/driver.js';
import { assertOwnInstances, assertOwnScopes } from '../driving/reach.js';
import { isLeftToWorker, takeOver } from '../driving/takeover.js';
import { activityIn, allHeads, findRun, isDriven, readRecord } from '../log/history.js';
import type { RunCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { type SweepReport, sweep } from './sweep.js';

/** What to clean up. */
export interface CleanupOptions extends Pick<RunCallbacks, 'onEvent'> {
  /** Only this run, and no sweep. */
  readonly runId?: string;
  /** Take a few seconds at most: leave resting runs and running tasks alone. */
  readonly quick?: boolean;
  /** Say what would be done, and do nothing. */
  readonly dryRun?: boolean;
}

/** What a cleanup did. */
export interface CleanupReport {
  /** No run is stuck, and no orphan is left that needs an operator. */
  readonly ok: boolean;
  /** The runs that had no driver, as they stand now. */
  readonly records: readonly RunRecord[];
  /** Runs that were left to their live driver. */
  readonly driven: readonly string[];
  /** Stuck runs that a quick pass did not try. */
  readonly skipped: readonly string[];
  /** Runs that could not be read or resumed, or that became stuck while the cleanup ran. */
  readonly failed: readonly { readonly runId: string; readonly message: string }[];
  readonly sweep: SweepReport;
}

/** A report from the parts that a cleanup had. */
export function cleanupReport(parts: Partial<Omit<CleanupReport, 'ok'>>): CleanupReport {
  const { records = [], driven = [], skipped = [], failed = [], sweep = { ok: true, orphans: [], failed: [] } } = parts;
  const ok =
    sweep.ok &&
    skipped.length + failed.length === 0 &&
    records.every(({ usage, task }) => usage.reservation.status === 'released' || task.parked);
  return { ok, records, driven, skipped, failed, sweep };
}

const runsAtOnce = 256;
const quick = { totalMs: 5000, maxWaitMs: 2500, leaveMs: 1000 };

/** Resumes abandoned and resting runs, and then sweeps for orphans. */
export async function cleanup(runtime: Runtime, options: CleanupOptions): Promise<CleanupReport> {
  const { store } = runtime;
  const clock = steadyClock(runtime.clock);
  const streams: string[] = [];
  const skipped: string[] = [];
  if (options.runId !== undefined) streams.push((await findRun(store, options.runId)).stream);
  else {
    for await (const head of allHeads(store, 'open')) {
      // A queued run that has begun has resources to pay for, so it does not wait for its worker.
      const activity = await activityIn(runtime, head);
      if (activity === 'parked' || (activity === 'queued' && head.seq === 1)) continue;
      (options.quick && head.summary?.resting ? skipped : streams).push(head.stream);
    }
  }

  const records: RunRecord[] = [];
  const driven = new Set<string>();
  const failed: { runId: string; message: string }[] = [];
  const endsAt = options.quick ? clock.now() + quick.totalMs : Infinity;

  async function finished(driver: Driver): Promise<RunRecord> {
    if (!options.quick) return driver.done;
    return driver.done.finally(clock.after(endsAt - clock.now(), () => driver.leave(quick.leaveMs)));
  }

  async function resume(head: Head): Promise<RunRecord | 'driven'> {
    if (options.dryRun) {
      if (isDriven(runtime, head)) return 'driven';
      const events = await readChecked(store, head);
      const state = restore(events);
      assertOwnScopes(runtime, state);
      await assertOwnInstances(runtime, state, events);
      return recordOf(events);
    }
    const taken = await takeOver(runtime, head, {
      callbacks: { onEvent: options.onEvent },
      onlyInReach: options.runId === undefined,
      ...(options.quick
        ? { maxWaitMs: quick.maxWaitMs, leavesRunningTask: true }
        : { decide: (state, now) => decide(state, { do: 'cleanup' }, now) }),
    });
    return taken === 'driven' ? taken : taken === 'at-rest' ? readRecord(store, head) : finished(taken);
  }

  await eachAtMost(runsAtOnce, streams, async (runId) => {
    if (clock.now() >= endsAt) return void skipped.push(runId);
    try {
      const head = await findRun(store, runId);
      const result = await resume(head).catch(async (error: unknown) =>
        options.runId === undefined && (await isLeftToWorker(runtime, head, error)) ? undefined : Promise.reject(error),
      );
      if (result === 'driven') driven.add(runId);
      else if (result !== undefined) records.push(result);
    } catch (error) {
      failed.push({ runId, message: messageOf(error) });
    }
  });

  const swept = options.runId === undefined && { sweep: await sweep(runtime, options) };

  // All this can take minutes, in which another driver may have left its run. So the verdict rests on a last look.
  // A session's record says `parked` also once its time has run out.
  const explained = records.filter(({ task }) => options.dryRun || !task.parked);
  const reported = new Set([...skipped, ...[...explained, ...failed].map(({ runId }) => runId)]);
  let isAnyStuck = false;
  const heads = options.runId === undefined ? allHeads(store, 'open') : [await findRun(store, options.runId)];
  for await (const head of heads) {
    if (!head.summary?.open || (await activityIn(runtime, head)) !== 'stuck') continue;
    isAnyStuck = true;
    if (reported.has(head.stream)) continue;
    if (options.quick) skipped.push(head.stream);
    else failed.push({ runId: head.stream, message: 'It became stuck while the cleanup ran. Run the cleanup again.' });
    driven.delete(head.stream);
  }
  const report = cleanupReport({ records, driven: [...driven], skipped, failed, ...swept });
  return { ...report, ok: report.ok && !isAnyStuck };
}
