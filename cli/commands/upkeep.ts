import { copyStore } from '../../stores/copy.js';
import { plain } from '../../views/plain.js';
import { inHistory, withController } from '../context.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { isPostgres, namedBlobs, openPostgres, storePlace } from '../open-store.js';
import { printJson, stdout } from '../streams.js';
import { colorsOf, counted, size } from '../text/words.js';

export function audit(flags: CommonFlags): Promise<number> {
  return withController(flags, async (controller) => {
    const report = await controller.audit();
    const { ok, streams, events, problems } = report;
    const found = problems.map(({ runId, message }) => `${colorsOf().red('✗')} ${plain(`${runId}: ${message}`)}`);
    const checked = `Checked ${counted(events, 'event')} in ${counted(streams, 'hash chain')}`;
    const verdict = `${checked}: ${ok ? 'no differences' : counted(problems.length, 'difference')}.`;
    await (flags.json ? printJson(report) : stdout.lines([...found, verdict]));
    return ok ? 0 : 1;
  });
}

export function prune(flags: CommonFlags & { readonly olderThan: number }): Promise<number> {
  return withController(flags, async (controller) => {
    const report = await controller.prune({ olderThanMs: flags.olderThan });
    const text = `Removed ${size(report.bytes)} from ${counted(report.runs, 'closed run')}. The log stays.`;
    await (flags.json ? printJson(report) : stdout.lines([text]));
    return 0;
  });
}

export function move(flags: CommonFlags & { readonly to: string; readonly toBlobs?: string }): Promise<number> {
  if (!isPostgres(flags.to)) throw badUsage('--to takes a postgres:// URL.');
  return inHistory(flags, async ({ store, isNew }) => {
    if (isNew) throw badUsage(`There is no history at ${storePlace(flags)} to move.`);
    const target = await openPostgres(flags.to, flags.toBlobs ?? namedBlobs(flags));
    const copied = await copyStore(store, target).finally(() => target.close());
    const lines = [
      `Copied ${counted(copied.entries, 'event')} in ${counted(copied.streams, 'hash chain')}.`,
      `Next: set CLOSEOUT_STORE${flags.toBlobs ? ' and CLOSEOUT_BLOBS' : ''} to the target, and run "closeout audit".`,
    ];
    await (flags.json ? printJson(copied) : stdout.lines(lines));
    return 0;
  });
}
