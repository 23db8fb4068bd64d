import type { CleanupReport } from '../../controller/operations/cleanup.js';
import type { SweptOrphan } from '../../controller/operations/sweep.js';
import { isOpenRun } from '../../projections/queries.js';
import { plain } from '../../views/plain.js';
import { advised } from '../advice.js';
import { recordLines } from './record.js';
import { type Colors, colorsOf, counted, shortened, some } from './words.js';

/** The most records to print. After an outage there may be hundreds, which all say the same. */
const mostRecords = 20;
const mostOrphans = 50;

const meanings: Record<SweptOrphan['status'], string> = {
  unconfirmed: 'it could not be removed',
  'kept-running': 'it has expired, but still runs. Stop it, then clean up again',
  'kept-mismatch': "its name or labels are not all closeout's",
  'would-remove': 'it has expired',
  removed: 'seen absent',
  'kept-unexpired': 'it has not expired yet',
};

function orphanLines(orphans: readonly SweptOrphan[], colors: Colors): string[] {
  const order = Object.keys(meanings);
  const sorted = orphans.toSorted((a, b) => order.indexOf(a.status) - order.indexOf(b.status));
  const lines = sorted.slice(0, mostOrphans).map(({ status, resource, id, detail }) => {
    const isStuck = status === 'unconfirmed' || status === 'kept-running';
    const mark = isStuck ? colors.red('✗') : status === 'removed' ? colors.green('✓') : colors.yellow('•');
    return `  ${mark} ${status.padEnd(14)}  ${plain(`${resource} ${id}: ${shortened(detail ?? meanings[status])}`)}`;
  });
  const more = sorted.length > mostOrphans ? [`  and ${sorted.length - mostOrphans} more; --json lists them all`] : [];
  return lines.length === 0 ? [] : [colors.bold('orphans'), '', ...lines, ...more];
}

function totals({ records, driven, skipped, failed, sweep }: CleanupReport, dryRun: boolean): string {
  const open = records.filter(isOpenRun).length;
  const swept = sweep.orphans.filter(({ status }) => status === (dryRun ? 'would-remove' : 'removed')).length;
  const parts = [
    records.length > open && `${counted(records.length - open, 'run')} closed`,
    open > 0 && `${counted(open, 'run')} ${dryRun ? 'would be resumed' : 'still open'}`,
    failed.length > 0 && `${counted(failed.length, 'run')} left as found`,
    skipped.length > 0 && `${counted(skipped.length, 'stuck run')} not tried (${some(skipped)})`,
    driven.length > 0 && `${counted(driven.length, 'run')} left to a live driver (${some(driven)})`,
    swept > 0 && `${counted(swept, 'orphan')} ${dryRun ? 'would be removed' : 'removed'}`,
    sweep.orphans.length > swept && `${counted(sweep.orphans.length - swept, 'orphan')} kept`,
    sweep.failed.length > 0 && `${counted(sweep.failed.length, 'listing')} failed`,
  ];
  return `${parts.filter(Boolean).join(', ') || 'Nothing to clean up'}.`;
}

/** What a cleanup did, with what is still open first. */
export function cleanupLines(report: CleanupReport, dryRun: boolean, colors: Colors = colorsOf()): string[] {
  const { failed, sweep } = report;
  const records = report.records.toSorted((a, b) => Number(isOpenRun(b)) - Number(isOpenRun(a)));
  const more = `and ${counted(records.length - mostRecords, 'more run')}. See "closeout list --stuck --summary".`;
  const troubles = [
    ...failed.map(({ runId, message }) => `run ${runId}: ${message}`),
    ...sweep.failed.map(({ resource, scope, message }) => `cannot sweep for a ${resource} in ${scope}: ${message}`),
  ];
  const blocks = [
    troubles.map((text) => `${colors.red('✗')} ${plain(advised(shortened(text, 1000)))}`),
    ...records.slice(0, mostRecords).map((record) => recordLines(record, colors)),
    records.length > mostRecords ? [advised(more)] : [],
    orphanLines(sweep.orphans, colors),
  ];
  return [...blocks.flatMap((lines) => (lines.length > 0 ? [...lines, ''] : [])), totals(report, dryRun)];
}
