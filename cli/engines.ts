import type { CleanupOptions, CleanupReport } from '../controller/cleanup.js';
import { allHeads, isQueued } from '../controller/history.js';
import type { Head } from '../stores/store.js';
import type { CliContext } from './context.js';

/** An engine that none of this many newest runs used is no longer swept unasked. */
const recentRuns = 100;

/** The container engines that the log names, each with its open runs. */
async function loggedEngines(context: CliContext, quick: boolean): Promise<Map<string, string[]>> {
  const engines = new Map<string, string[]>();
  async function add({ stream, summary }: Head, isOpen: boolean): Promise<void> {
    if (!context.isEngine(summary?.backend)) return;
    // The general pass reports a run that cannot be read.
    const record = await context.general.record(stream).catch(() => undefined);
    const address = record?.cleanup.resources.host.scope;
    if (address === undefined) return;
    const runIds = engines.get(address) ?? [];
    engines.set(address, runIds);
    if (isOpen) runIds.push(stream);
  }
  for await (const head of allHeads(context.store, 'open')) {
    if (!isQueued(head) && !(quick && head.summary?.resting)) await add(head, true);
  }
  for (const head of quick ? [] : await context.store.heads({ of: 'runs', limit: recentRuns })) await add(head, false);
  return engines;
}

function unique<Item>(items: readonly Item[], keyOf: (item: Item) => string): Item[] {
  return [...new Map(items.map((item) => [keyOf(item), item])).values()];
}

export function merged(reports: readonly CleanupReport[]): CleanupReport {
  const sweeps = reports.map(({ sweep }) => sweep);
  const records = reports.flatMap((report) => report.records);
  const failed = reports.flatMap((report) => report.failed);
  const sweep = {
    ok: sweeps.every(({ ok }) => ok),
    // The local and Docker backends keep their keys in one place.
    orphans: unique(
      sweeps.flatMap(({ orphans }) => orphans),
      ({ scope, id }) => `${scope} ${id}`,
    ),
    failed: unique(
      sweeps.flatMap((report) => report.failed),
      ({ scope, resource }) => `${scope} ${resource}`,
    ),
  };
  const ok = sweep.ok && failed.length === 0 && records.every(({ cleanup }) => cleanup.status !== 'unresolved');
  return { ok, records, driven: reports.flatMap(({ driven }) => driven), failed, sweep };
}

export const emptyReport = merged([]);

/**
 * Cleans up with the general controller, and with one for each engine that is in use: named by the log, or in
 * `alsoEngines`. A user who never ran a container has none, so no engine is ever probed for them.
 */
export async function cleanEverywhere(
  context: CliContext,
  options: Omit<CleanupOptions, 'runId'>,
  alsoEngines: readonly string[] = [],
): Promise<CleanupReport> {
  const engines = await loggedEngines(context, options.quick ?? false);
  const containerRuns = new Set([...engines.values()].flat());
  const general = context.general.cleanup(options).then((report) => ({
    ...report,
    records: report.records.filter(({ runId }) => !containerRuns.has(runId)),
    driven: report.driven.filter((runId) => !containerRuns.has(runId)),
    failed: report.failed.filter(({ runId }) => !containerRuns.has(runId)),
  }));
  const resumed = [...engines].map(async ([address, runIds]) => {
    const controller = await context.engine(address);
    return merged(await Promise.all(runIds.map((runId) => controller.cleanup({ ...options, runId }))));
  });
  const reports = await Promise.all([general, ...resumed]);
  for (const address of new Set([...engines.keys(), ...alsoEngines])) {
    reports.push({ ...emptyReport, sweep: await (await context.engine(address)).sweep(options) });
  }
  return merged(reports);
}
