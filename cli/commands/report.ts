import type { Controller } from '../../controller/controller.js';
import { allHeads, isDamage, readIntact } from '../../controller/log/history.js';
import type { RunEvent } from '../../events/event.js';
import { retryIdOf } from '../../events/request.js';
import { recordOf } from '../../projections/completion.js';
import { hasFailedTask, isOpenRun } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';
import type { Blobs, Store } from '../../stores/store.js';
import { eachAtMost } from '../../util/each-at-most.js';
import { messageOf } from '../../util/message-of.js';
import { htmlReport } from '../../views/report/index.js';
import { outputEnd } from '../../views/report/output.js';
import type { ReportOptions } from '../../views/report/reported-run.js';
import { advised } from '../advice.js';
import { inHistory } from '../context.js';
import { badUsage } from '../failures.js';
import { writeText } from '../files.js';
import type { CommonFlags } from '../flags/run.js';
import { isPruned } from '../pruned.js';
import { warn } from '../streams.js';
import { counted } from '../text/words.js';

interface ReportFlags extends CommonFlags {
  readonly html: string;
  readonly limit?: number;
  readonly withOutput?: boolean;
}

type Chosen = ReportOptions & { readonly runs: RunEvent[][] };

async function oneRun(controller: Controller, store: Store, prefix: string): Promise<Chosen> {
  const runId = await controller.find(prefix);
  const head = await store.head(retryIdOf(runId));
  const retry = head && (await readIntact(store, head));
  return { runs: [await controller.events(runId)], retries: retry ? [retry] : [] };
}

/** Every open run, however old, and the newest closed ones: a page cannot hold a whole large store. */
async function allRuns(controller: Controller, store: Store, mostClosed = 1000): Promise<Chosen> {
  const open = new Set<string>();
  const closed: string[] = [];
  let olderRuns = 0;
  for await (const { stream, summary } of allHeads(store, 'runs')) {
    if (summary?.open) open.add(stream);
    else if (closed.length < mostClosed) closed.push(stream);
    else olderRuns++;
  }
  const runs: RunEvent[][] = [];
  const damaged: NonNullable<ReportOptions['damaged']>[number][] = [];
  for (const runId of [...open, ...closed]) {
    try {
      runs.push(await controller.events(runId));
    } catch (error) {
      if (!isDamage(error)) throw error;
      warn(`Run ${runId} is shown as damaged. ${error.message}`);
      damaged.push({ runId, open: open.has(runId), message: error.message });
    }
  }
  if (olderRuns > 0) warn(`Closed runs past the newest ${mostClosed} are left out. --limit shows more.`);
  return { runs, damaged, olderRuns };
}

/** What the blob store still has of these runs. If it is away, the report is written without that. */
async function storedBytesOf(blobs: Blobs, records: readonly RunRecord[], withOutput = false): Promise<ReportOptions> {
  const pruned: string[] = [];
  const outputs = new Map<string, Uint8Array | null>();
  await eachAtMost(8, records, async (record) => {
    if (await isPruned(blobs, record)) pruned.push(record.runId);
    if (!hasFailedTask(record)) return;
    const output = await blobs.getOutput(record.runId);
    if (output === null) outputs.set(record.runId, null);
    // A copy lets go of the rest, and its one more byte shows that there was a rest.
    else if (withOutput) outputs.set(record.runId, Uint8Array.from(output.subarray(-outputEnd.bytes - 1)));
  }).catch((error: unknown) => warn(`The page may lack output, and name files that are gone. ${messageOf(error)}`));
  return { pruned, outputs };
}

export function report(flags: ReportFlags, prefix: string | undefined): Promise<number> {
  if (prefix !== undefined && flags.limit !== undefined) throw badUsage('--limit is for a report of all runs.');
  return inHistory(flags, async ({ general: controller, store }) => {
    const { runs, ...chosen } = await (prefix === undefined
      ? allRuns(controller, store, flags.limit)
      : oneRun(controller, store, prefix));
    const records = runs.map((events) => recordOf(events));
    const stuck: string[] = [];
    if (records.some(isOpenRun)) {
      for await (const { runId } of controller.list({ stuck: true, onDamaged() {} })) stuck.push(runId);
    }
    const bytes = await storedBytesOf(store.blobs, records, flags.withOutput);
    await writeText(flags.html, htmlReport(runs, { ...chosen, ...bytes, stuck, advise: advised }));
    warn(`wrote ${flags.html}, with ${counted(runs.length + (chosen.damaged?.length ?? 0), 'run')}`);
    return 0;
  });
}
