import type { Controller } from '../../controller/controller.js';
import { configFlag } from '../../projections/next-steps.js';
import type { RunRecord } from '../../projections/record.js';
import { plain } from '../../views/plain.js';
import { inHistory, withController } from '../context.js';
import type { CommonFlags } from '../flags/run.js';
import { printJson, stdout, warn } from '../streams.js';
import { itemDetail } from '../text/details.js';
import { recordLines } from '../text/record.js';
import { counted, table } from '../text/words.js';

export function printRecord(record: RunRecord, { json }: CommonFlags): Promise<void> {
  return json ? printJson(record) : stdout.lines(recordLines(record));
}

/** The events alone cannot tell a run that is under way from one whose driver has died. */
async function isStuck(controller: Controller, runId: string): Promise<boolean> {
  for await (const stuck of controller.list({ stuck: true, onDamaged() {} })) if (stuck.runId === runId) return true;
  return false;
}

export function show(flags: CommonFlags, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const controller = context.general;
    const record = await controller.record(await controller.find(prefix));
    await printRecord(record, flags);
    if (flags.json || record.cleanup.status !== 'unresolved' || record.next.length > 0) return 0;
    const { parked } = record.task;
    const run = record.runId + configFlag(await context.planOf(record.runId));
    if (await isStuck(controller, record.runId)) {
      const why = parked ? 'it is due to end: idle, cancelled or past its deadline' : 'it has no driver';
      await stdout.lines(['', `Next: closeout cleanup ${run}  # ${why}`]);
    } else if (parked && !record.cleanup.resources.host)
      await stdout.lines(['', `Next: closeout cancel ${run}  # if nothing will release its resources`]);
    else if (parked) await stdout.lines(['', `Next: closeout exec ${run} -- COMMAND`, `  or: closeout finish ${run}`]);
    return 0;
  });
}

export function logs(flags: CommonFlags, prefix: string): Promise<number> {
  return withController(flags, async (controller) => {
    const runId = await controller.find(prefix);
    const output = await controller.output(runId);
    if (output !== null) await stdout.write(output);
    else if ((await controller.record(runId)).task.parked) warn("A session's output is kept once it has ended.");
    else warn('No output is kept for this run: it had none, none was to be kept, or it was pruned.');
    return 0;
  });
}

export function artifacts(flags: CommonFlags & { readonly out?: string }, prefix: string): Promise<number> {
  return withController(flags, async (controller) => {
    const record = await controller.record(await controller.find(prefix));
    const { items, status } = record.artifacts;
    const copied = flags.out === undefined ? undefined : await controller.saveArtifacts(record.runId, flags.out);
    if (flags.json) await printJson(items);
    else await stdout.lines(table(items.map((item) => [item.status, plain(item.path), plain(itemDetail(item))])));
    if (copied !== undefined) warn(`copied ${counted(copied.length, 'file')} to ${flags.out}`);
    if (status !== 'complete') warn(`The artifacts of run ${record.runId} are ${status}.`);
    return 0;
  });
}

export function cancel(flags: CommonFlags, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const runId = await context.general.find(prefix);
    const controller = await context.driving();
    const record = await controller.cancel(runId);
    await printRecord(record, flags);
    if (record.task.outcome !== 'cancelled') warn('The task had ended already, and its outcome stands.');
    return record.cleanup.status === 'unresolved' ? 1 : 0;
  });
}
