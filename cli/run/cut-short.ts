import type { CliContext } from '../context.js';
import type { RunFlags } from '../flags/run.js';
import { atMost } from '../signals.js';
import { stderr, warn } from '../streams.js';
import { conclude } from './conclude.js';

/** How long each last read or write may take, so that a stuck store or pipe cannot keep the process from exiting. */
const exitStepMs = 2000;

/** Reports on a run that this process did not finish: its record so far and, if it is open, the command to close it. */
export async function cutShort(context: CliContext, runId: string, flags: RunFlags): Promise<void> {
  const record = await atMost(exitStepMs, context.general.record(runId)).catch(() => undefined);
  if (record !== undefined) await atMost(exitStepMs, conclude(record, flags));
  if (record?.usage.reservation.status === 'released') return;
  warn(`Run ${runId} is still open. Run: closeout cleanup ${runId}`);
}

/** Exits on a second Ctrl-C, without cleaning up. Each call's intent is in the log, so `cleanup` can finish the run. */
export async function leaveAtOnce(context: CliContext, runId: string | undefined, flags: RunFlags): Promise<never> {
  if (runId === undefined) process.exit(130);
  await atMost(exitStepMs, context.store.requestCancel(runId)).catch(() => {});
  await cutShort(context, runId, flags);
  await atMost(exitStepMs, stderr.flush());
  process.exit(125);
}
