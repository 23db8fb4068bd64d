import { readFileSync } from 'node:fs';
import { localBackend } from '../../backends/local/index.js';
import { activityIn, findRun } from '../../controller/log/history.js';
import { livenessOf } from '../../controller/runtime/process-identity.js';
import { Runtime } from '../../controller/runtime/runtime.js';
import type { Activity } from '../../machines/activity.js';
import { isOpenRun } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';
import type { Head } from '../../stores/store.js';
import type { CliContext } from '../context.js';

/** Tells who has a run, from its head. The events alone cannot tell one that is under way from one whose driver died. */
export function activityReader({ config, store }: CliContext): (head: Head) => Promise<Activity> {
  const runtime = new Runtime({ ...config.options, store, backend: localBackend() });
  return (head) => activityIn(runtime, head);
}

/** As `activityReader`, by a record. A closed run has no activity, and costs no read. */
export function recordActivityReader(context: CliContext): (record: RunRecord) => Promise<Activity | undefined> {
  const activityOf = activityReader(context);
  return async (record) => {
    const head = isOpenRun(record) ? await findRun(context.store, record.runId) : undefined;
    return head?.summary?.open ? activityOf(head) : undefined;
  };
}

/** The id of the process that holds the run's lease, if that is alive on this machine. */
export function driverPid({ lease }: Head): number | undefined {
  const identity = lease?.holder.split('|')[1] ?? '';
  return livenessOf(identity) === 'alive' ? Number(identity.split(' ')[1]) : undefined;
}

/** What to say if a signal such as Ctrl-Z has stopped the run's driver, from which nobody may take the run. */
export function pausedNote(head: Head): string | undefined {
  const pid = driverPid(head);
  try {
    if (pid === undefined || !/\) [Tt] [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))) return undefined;
  } catch {
    // It has just ended.
    return undefined;
  }
  const ways = `"kill -CONT ${pid}" lets it go on, and after "kill -KILL ${pid}" another process can take the run over`;
  return `waiting for the driver of run ${head.stream}, process ${pid}, which is paused. ${ways}`;
}
