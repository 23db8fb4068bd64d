import type { Controller } from '../../controller/controller.js';
import type { RunEvent } from '../../events/event.js';
import { htmlReport } from '../../views/report/index.js';
import { withController } from '../context.js';
import { badUsage } from '../failures.js';
import { writeText } from '../files.js';
import type { CommonFlags } from '../flags/run.js';
import { warn } from '../streams.js';
import { counted } from '../text/words.js';

interface ReportFlags extends CommonFlags {
  readonly html: string;
  readonly limit?: number;
}

/** Every open run, however old, and the newest closed ones: a page cannot hold a whole large store. */
async function chosenRuns(controller: Controller, mostClosed = 1000): Promise<string[]> {
  const runIds = new Set<string>();
  for await (const { runId } of controller.list({ open: true, onDamaged() {} })) runIds.add(runId);
  const most = runIds.size + mostClosed;
  const onDamaged = (runId: string, error: Error): void => warn(`Run ${runId} is left out. ${error.message}`);
  for await (const { runId } of controller.list({ onDamaged })) {
    if (runIds.size === most && !runIds.has(runId)) {
      warn(`Closed runs past the newest ${mostClosed} are left out. --limit shows more.`);
      break;
    }
    runIds.add(runId);
  }
  return [...runIds];
}

export function report(flags: ReportFlags, prefix: string | undefined): Promise<number> {
  if (prefix !== undefined && flags.limit !== undefined) throw badUsage('--limit is for a report of all runs.');
  return withController(flags, async (controller) => {
    const runIds = prefix === undefined ? await chosenRuns(controller, flags.limit) : [await controller.find(prefix)];
    const runs: RunEvent[][] = [];
    for (const runId of runIds) runs.push(await controller.events(runId));
    await writeText(flags.html, htmlReport(runs));
    warn(`wrote ${flags.html}, with ${counted(runs.length, 'run')}`);
    return 0;
  });
}
