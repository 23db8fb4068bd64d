import type { RunRecord } from '../../projections/record.js';
import { withController } from '../context.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { printJson, printJsonArray, stdout, warn } from '../streams.js';
import { groupLines, groupStuck, listHeading, listRow } from '../text/listing.js';
import { colorsOf } from '../text/words.js';

interface ListFlags extends CommonFlags {
  readonly open?: boolean;
  readonly stuck?: boolean;
  readonly summary?: boolean;
  readonly limit?: number;
}

async function printRows(records: AsyncIterable<RunRecord>, stuck = false): Promise<void> {
  const colors = colorsOf();
  let heading = [colors.dim(listHeading)];
  for await (const record of records) {
    await stdout.lines([...heading, listRow(record, colors, stuck)]);
    heading = [];
    if (stdout.closed) return;
  }
}

async function printSummary(records: AsyncIterable<RunRecord>, json: boolean | undefined): Promise<void> {
  const groups = await groupStuck(records);
  if (json) await printJson(groups.map((group) => ({ ...group, runs: group.runIds.length })));
  else await stdout.lines(groups.flatMap((group) => groupLines(group, colorsOf())));
}

export function list(flags: ListFlags): Promise<number> {
  const { open, stuck, limit, summary, json } = flags;
  if (summary && !stuck) throw badUsage('--summary groups stuck runs. Add --stuck.');
  return withController(flags, async (controller) => {
    let listed = 0;
    let damaged = 0;
    function onDamaged(runId: string, error: Error): void {
      damaged++;
      warn(`Run ${runId} is left out. ${error.message}`);
    }
    async function* records(): AsyncIterable<RunRecord> {
      for await (const record of controller.list({ open, stuck, limit, onDamaged })) {
        listed++;
        yield record;
      }
    }

    await (summary ? printSummary(records(), json) : json ? printJsonArray(records()) : printRows(records(), stuck));
    if (!json && listed + damaged === 0) warn(`There are no ${stuck ? 'stuck ' : open ? 'open ' : ''}runs.`);
    if (!json && stuck && listed > 0) await stdout.lines(['', 'Next: closeout cleanup']);
    return stuck && listed + damaged > 0 ? 1 : 0;
  });
}
