import type { CleanupReport } from '../../controller/cleanup.js';
import type { Controller } from '../../controller/controller.js';
import type { RunEvent } from '../../events/event.js';
import type { RunRecord } from '../../projections/record.js';
import { messageOf } from '../../util/message-of.js';
import { backendCalled } from '../choose-backend.js';
import { type CliContext, inContext } from '../context.js';
import { cleanEverywhere, emptyReport, merged } from '../engines.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { printJson, stdout, warn } from '../streams.js';
import { cleanupLines } from '../text/cleanup.js';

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

async function decide(
  context: CliContext,
  prefix: string,
  decision: (controller: Controller, runId: string) => Promise<RunRecord>,
): Promise<CleanupReport> {
  const runId = await context.general.find(prefix);
  return merged([{ ...emptyReport, records: [await decision(await context.controllerOf(runId), runId)] }]);
}

/** One run that cannot be resolved yet does not stop the others. */
async function resolveAll(context: CliContext): Promise<CleanupReport> {
  const reports: Promise<CleanupReport>[] = [];
  const failure = (runId: string, error: unknown): CleanupReport => ({
    ...emptyReport,
    failed: [{ runId, message: messageOf(error) }],
  });
  const onDamaged = (runId: string, error: unknown): void => void reports.push(Promise.resolve(failure(runId, error)));
  for await (const { runId, next } of context.general.list({ stuck: true, onDamaged })) {
    if (!next.some((step) => step.do === 'resolve-attempt')) continue;
    const resolving = decide(context, runId, (controller) => controller.resolveAttempt(runId));
    reports.push(resolving.catch((error: unknown) => failure(runId, error)));
  }
  return merged(await Promise.all(reports));
}

/** A cleanup waits for a task that still runs, which would otherwise look like a hang. */
function sayingWaits(): (event: RunEvent) => void {
  const since = Date.now();
  const said = new Set<string>();
  return ({ type, runId, at }) => {
    if (type !== 'task.seenRunning' || Date.parse(at) < since || said.has(runId)) return;
    said.add(runId);
    warn(`waiting for the task of run ${runId}, which is still running. "closeout cancel ${runId}" stops it`);
  };
}

async function perform(context: CliContext, flags: CleanupFlags, prefix: string | undefined): Promise<CleanupReport> {
  const { resolveAttempt, abandonArtifacts, writeOff, reason = '', dryRun, backend } = flags;
  if (resolveAttempt === 'all') return resolveAll(context);
  if (resolveAttempt) return decide(context, resolveAttempt, (controller, id) => controller.resolveAttempt(id));
  if (abandonArtifacts) return decide(context, abandonArtifacts, (controller, id) => controller.abandonArtifacts(id));
  if (writeOff) return decide(context, writeOff, (controller, id) => controller.writeOff(id, reason));

  const options = { dryRun, onEvent: sayingWaits() };
  if (prefix !== undefined) {
    const runId = await context.general.find(prefix);
    return (await context.controllerOf(runId)).cleanup({ ...options, runId });
  }
  const asked = backend === undefined ? undefined : await backendCalled(context.config, backend);
  return cleanEverywhere(context, options, asked && context.isEngine(backend) ? [asked.providers.host.scope] : []);
}

export function cleanup(flags: CleanupFlags, runId: string | undefined): Promise<number> {
  checkFlags(flags, runId);
  return inContext(flags, async (context) => {
    const report = await perform(context, flags, runId);
    await (flags.json ? printJson(report) : stdout.lines(cleanupLines(report, flags.dryRun ?? false)));
    return report.ok ? 0 : 1;
  });
}
