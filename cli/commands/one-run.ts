import { setTimeout as sleep } from 'node:timers/promises';
import { findRun, pollMs } from '../../controller/log/history.js';
import { CloseoutError } from '../../events/errors.js';
import { configFlag } from '../../projections/next-steps.js';
import { hasFailedTask, isOpenRun, isUnbegun } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';
import { plain } from '../../views/plain.js';
import { advisedRecord } from '../advice.js';
import { type CliContext, inHistory } from '../context.js';
import type { CommonFlags } from '../flags/run.js';
import { bytesPlace } from '../open-store.js';
import { isPruned } from '../pruned.js';
import { printJson, stdout, warn } from '../streams.js';
import { itemDetail } from '../text/details.js';
import { jobLines } from '../text/job.js';
import { adviceLines, recordLines } from '../text/record.js';
import { colorsOf, counted, table } from '../text/words.js';
import { driverPid, pausedNote, recordActivityReader } from '../watch/driver.js';

/** Prints a record for someone who did not just start the run, and so needs to be told which job it is. */
export async function printRecord(context: CliContext, record: RunRecord, { json }: CommonFlags): Promise<void> {
  if (json) return printJson(advisedRecord(record));
  return stdout.lines(recordLines(record, colorsOf(), jobLines(await context.planOf(record.runId), record)));
}

/** What to run for a run whose record names no next step. */
async function otherSteps(context: CliContext, record: RunRecord): Promise<[string, string][]> {
  const { runId, task, cleanup, machine } = record;
  if (!isOpenRun(record)) {
    const hasOutput = hasFailedTask(record) && (await findRun(context.store, runId)).summary?.outputBytes;
    return hasOutput ? [[`closeout logs ${runId}`, "the task's output"]] : [];
  }
  const plan = await context.planOf(runId);
  const run = runId + configFlag(plan);
  const activity = await recordActivityReader(context)(record);
  if (activity === 'queued') return [[`closeout wait ${runId}`, `it waits for a worker for ${plain(record.backend)}`]];
  if (activity === 'stuck') {
    const where = machine === null ? '' : `. It began on ${plain(machine)}, where a worker or this can go on with it`;
    const why = task.parked
      ? 'it is due to end: idle, cancelled or past its deadline'
      : isUnbegun(record, plan)
        ? `no worker for ${plain(record.backend)} began it in time`
        : `it has no driver${where}`;
    return [[`closeout cleanup ${run}`, why]];
  }
  if (task.parked && !cleanup.resources.host)
    return [[`closeout cancel ${run}`, 'if nothing will release its resources']];
  const commands = task.parked ? [`closeout exec ${run} -- COMMAND`, `closeout finish ${run}`] : [];
  return commands.map((command) => [command, '']);
}

export function show(flags: CommonFlags, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const record = await context.general.record(await context.general.find(prefix));
    await printRecord(context, record, flags);
    if (!flags.json && record.next.length === 0) await stdout.lines(adviceLines(await otherSteps(context, record)));
    return 0;
  });
}

export function artifacts(flags: CommonFlags & { readonly out?: string }, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const controller = context.general;
    const record = await controller.record(await controller.find(prefix));
    const { items, status } = record.artifacts;
    // The list comes from the log, so it is worth printing even if the bytes are out of reach.
    const lack =
      (await isPruned(context.store.blobs, record).catch(() => false)) &&
      `The files of run ${record.runId} are not in ${bytesPlace(flags, context.config)}. ` +
        'They were pruned, or are kept in another place, which --blobs can name.';
    if (lack && flags.out !== undefined) throw new CloseoutError('not-found', lack);
    const copied = flags.out === undefined ? undefined : await controller.saveArtifacts(record.runId, flags.out);
    if (flags.json) await printJson(items);
    else await stdout.lines(table(items.map((item) => [item.status, plain(item.path), plain(itemDetail(item))])));
    if (copied !== undefined) warn(`copied ${counted(copied.length, 'file')} to ${flags.out}`);
    if (lack) warn(lack);
    if (status !== 'complete') warn(`The artifacts of run ${record.runId} are ${status}.`);
    else if (items.length === 0) warn(`Run ${record.runId} has no artifacts.`);
    return 0;
  });
}

/** How long a cancellation may take before the command says what it waits for. */
const quietMs = 2000;

/** Says what a cancellation waits for, each time that changes, until the signal aborts. */
async function reportWaits(context: CliContext, runId: string, signal: AbortSignal): Promise<never> {
  await sleep(quietMs, undefined, { signal });
  for (let said = ''; ; await sleep(5 * pollMs, undefined, { signal })) {
    const head = await findRun(context.store, runId);
    const pid = driverPid(head);
    const driver = pid === undefined ? 'another process' : `process ${pid}`;
    const lease = pid === undefined ? '. If it does not answer, this takes the run over when its lease ends' : '';
    const ownWork = pid === process.pid || head.lease === null;
    const note =
      pausedNote(head) ??
      (ownWork
        ? `waiting for the cleanup of run ${runId}`
        : `waiting for the driver of run ${runId}, ${driver}, to cancel it and clean up${lease}`);
    if (note !== said && head.summary?.open && !signal.aborted) warn(note);
    said = note;
  }
}

export function cancel(flags: CommonFlags, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const runId = await context.general.find(prefix);
    const controller = await context.driving();
    const done = new AbortController();
    // The cancellation itself reports a store that fails.
    reportWaits(context, runId, done.signal).catch(() => {});
    const record = await controller.cancel(runId).finally(() => done.abort());
    await printRecord(context, record, flags);
    if (record.task.outcome !== 'cancelled') warn('The task had ended already, and its outcome stands.');
    return isOpenRun(record) ? 1 : 0;
  });
}
