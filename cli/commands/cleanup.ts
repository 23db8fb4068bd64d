import type { Controller } from '../../controller/controller.js';
import { findRun } from '../../controller/log/history.js';
import type { CleanupReport } from '../../controller/operations/cleanup.js';
import { cleanupReport } from '../../controller/operations/cleanup.js';
import type { RunEvent } from '../../events/event.js';
import type { RunRecord } from '../../projections/record.js';
import { messageOf } from '../../util/message-of.js';
import { advised, advisedRecord } from '../advice.js';
import { backendCalled } from '../choose-backend.js';
import { type CliContext, inContext } from '../context.js';
import { badUsage, warnOfFullDisk } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { printJson, stdout, warn } from '../streams.js';
import { cleanupLines } from '../text/cleanup.js';
import { activityReader } from '../watch/driver.js';

interface CleanupFlags extends CommonFlags {
  readonly dryRun?: boolean;
  readonly backend?: string;
  readonly resolveAttempt?: string;
  readonly abandonArtifacts?: string;
  readonly writeOff?: string;
  readonly reason?: string;
}

function checkFlags(flags: CleanupFlags, runId: string | undefined): void {
  const { resolveAttempt, abandonArtifacts, writeOff, reason, backend } = flags;
  if ([runId, resolveAttempt, abandonArtifacts, writeOff].filter((given) => given !== undefined).length > 1) {
    throw badUsage('Give only one of RUN, --resolve-attempt, --abandon-artifacts and --write-off.');
  }
  if (writeOff !== undefined && !reason?.trim()) throw badUsage('A write-off needs --reason, which is logged.');
  if (writeOff === undefined && reason !== undefined) throw badUsage('--reason belongs to --write-off.');
  if ([abandonArtifacts, writeOff].includes('all')) throw badUsage('Only --resolve-attempt takes "all". Name one run.');
  if (runId !== undefined && backend !== undefined)
    throw badUsage('One run is cleaned with no sweep. Leave out --backend.');
}

/** Resolves the unanswered creates of every stuck run. One that cannot be resolved yet does not stop the others. */
async function resolveAll(controller: Controller): Promise<CleanupReport> {
  const records: RunRecord[] = [];
  const failed: CleanupReport['failed'][number][] = [];
  const fail = (runId: string, error: unknown): void => void failed.push({ runId, message: messageOf(error) });
  const resolving: Promise<unknown>[] = [];
  for await (const { runId, next } of controller.list({ stuck: true, onDamaged: fail })) {
    if (!next.some((step) => step.do === 'resolve-attempt')) continue;
    resolving.push(
      controller.resolveAttempt(runId).then(
        (record) => records.push(record),
        (error: unknown) => fail(runId, error),
      ),
    );
  }
  await Promise.all(resolving);
  return cleanupReport({ records, failed });
}

/** A listener that says when a cleanup is waiting for a running task, which would otherwise look like a hang. */
function reportWaits(): (event: RunEvent) => void {
  const since = Date.now();
  const said = new Set<string>();
  return ({ type, runId, at }) => {
    if (type !== 'task.seenRunning' || Date.parse(at) < since || said.has(runId)) return;
    said.add(runId);
    warn(`waiting for the task of run ${runId}, which is still running. "closeout cancel ${runId}" stops it`);
  };
}

/** A cleanup of such a run would begin it, and so run its task on the operator's machine. */
async function awaitsWorker(context: CliContext, runId: string): Promise<boolean> {
  const head = await findRun(context.store, runId);
  return head.seq === 1 && !head.cancelRequested && (await activityReader(context)(head)) === 'queued';
}

async function perform(context: CliContext, flags: CleanupFlags, prefix: string | undefined): Promise<CleanupReport> {
  const { resolveAttempt, abandonArtifacts, writeOff, reason = '', dryRun, backend } = flags;
  const also = backend === undefined ? undefined : await backendCalled(context.config, backend);
  const controller = await context.driving({ also });
  const decided = async (given: string, decide: (runId: string) => Promise<RunRecord>): Promise<CleanupReport> =>
    cleanupReport({ records: [await decide(await controller.find(given))] });
  if (resolveAttempt === 'all') return resolveAll(controller);
  if (resolveAttempt) return decided(resolveAttempt, controller.resolveAttempt);
  if (abandonArtifacts) return decided(abandonArtifacts, controller.abandonArtifacts);
  if (writeOff) return decided(writeOff, (runId) => controller.writeOff(runId, reason));
  const runId = prefix === undefined ? undefined : await controller.find(prefix);
  if (runId !== undefined && (await awaitsWorker(context, runId))) {
    warn(`Run ${runId} waits for a worker, and holds nothing yet. "closeout cancel ${runId}" ends it.`);
    return cleanupReport({});
  }
  return controller.cleanup({ dryRun, onEvent: reportWaits(), runId });
}

export function cleanup(flags: CleanupFlags, runId: string | undefined): Promise<number> {
  checkFlags(flags, runId);
  return inContext(flags, async (context) => {
    warnOfFullDisk();
    const report = await perform(context, flags, runId);
    const failed = report.failed.map((one) => ({ ...one, message: advised(one.message) }));
    await (flags.json
      ? printJson({ ...report, records: report.records.map(advisedRecord), failed })
      : stdout.lines(cleanupLines(report, flags.dryRun ?? false)));
    return report.ok ? 0 : 1;
  });
}
