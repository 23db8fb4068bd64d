import { configFlag } from '../../projections/next-steps.js';
import type { RunRecord } from '../../projections/record.js';
import { advisedRecord } from '../advice.js';
import { type CliContext, inHistory } from '../context.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import type { Pair } from '../flags/values.js';
import { printJson, printJsonArray, stdout, warn } from '../streams.js';
import { groupLines, groupStuck, listHeading, listRow } from '../text/listing.js';
import { adviceLines } from '../text/record.js';
import { colorsOf } from '../text/words.js';
import { recordActivityReader } from '../watch/driver.js';

interface ListFlags extends CommonFlags {
  readonly open?: boolean;
  readonly stuck?: boolean;
  readonly summary?: boolean;
  readonly tag?: readonly Pair[];
  readonly failed?: boolean;
  readonly since?: number;
  readonly limit?: number;
}

async function printRows(context: CliContext, records: AsyncIterable<RunRecord>, stuck = false): Promise<void> {
  const colors = colorsOf();
  const activityOf = recordActivityReader(context);
  let heading = [colors.dim(listHeading)];
  for await (const record of records) {
    const activity = stuck ? 'stuck' : await activityOf(record);
    await stdout.lines([...heading, listRow(record, await context.planOf(record.runId), colors, activity)]);
    heading = [];
    if (stdout.closed) return;
  }
}

async function printSummary(
  context: CliContext,
  records: AsyncIterable<RunRecord>,
  json: boolean | undefined,
): Promise<void> {
  const groups = await groupStuck(records, (runId) => context.planOf(runId));
  if (json) await printJson(groups.map((group) => ({ ...group, runs: group.runIds.length })));
  else await stdout.lines(groups.flatMap((group) => groupLines(group, colorsOf())));
}

export function list(flags: ListFlags): Promise<number> {
  const { open, stuck, failed, since, limit, summary, json } = flags;
  const tags = flags.tag && Object.fromEntries(flags.tag);
  if (summary && !stuck) throw badUsage('--summary groups stuck runs. Add --stuck.');
  return inHistory(flags, async (context) => {
    let listed = 0;
    let damaged = 0;
    /** A cleanup reaches a run's backend only with the run's config. */
    const configs = new Set<string>();
    const hasConfig = context.config.backends.length > 0;
    function onDamaged(runId: string, error: Error): void {
      damaged++;
      warn(`Run ${runId} is left out. ${error.message}`);
    }
    async function* records(): AsyncIterable<RunRecord> {
      const sinceMs = since === undefined ? undefined : Math.max(0, Date.now() - since);
      for await (const record of context.general.list({ open, stuck, tags, failed, sinceMs, limit, onDamaged })) {
        listed++;
        if (stuck && !json) configs.add(hasConfig ? '' : configFlag(await context.planOf(record.runId)));
        yield json ? advisedRecord(record) : record;
      }
    }

    if (summary) await printSummary(context, records(), json);
    else await (json ? printJsonArray(records()) : printRows(context, records(), stuck));
    const isFiltered = tags || failed || since !== undefined;
    if (!json && listed + damaged === 0)
      warn(isFiltered ? 'No run fits these filters.' : `There are no ${stuck ? 'stuck ' : open ? 'open ' : ''}runs.`);
    const why = configs.size > 1 ? 'each reaches some of these runs' : '';
    await stdout.lines(adviceLines([...configs].map((flag) => [`closeout cleanup${flag}`, why])));
    return stuck && listed + damaged > 0 ? 1 : 0;
  });
}
