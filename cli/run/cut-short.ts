import type { CliContext } from '../context.js';
import type { RunFlags } from '../flags/run.js';
import { atMost } from '../signals.js';
import { stderr, warn } from '../streams.js';
import { conclude } from './conclude.js';

/** How long the store and the reader have for a last word. */
const lastWordMs = 2000;

/** Says where a run stands that this process did not see to its end. */
export async function cutShort(context: CliContext, runId: string, flags: RunFlags): Promise<void> {
  const record = await atMost(lastWordMs, context.general.record(runId)).catch(() => undefined);
  if (record !== undefined) await atMost(lastWordMs, conclude(record, flags));
  if (record?.usage.reservation.status === 'released') return;
  warn(`Run ${runId} is still open. Run: closeout cleanup ${runId}`);
}

/** Every call had its intent logged first, so leaving at once is as safe as a crash, and the log has it all. */
export async function leaveAtOnce(context: CliContext, runId: string | undefined, flags: RunFlags): Promise<never> {
  if (runId === undefined) process.exit(130);
  await atMost(lastWordMs, context.store.requestCancel(runId)).catch(() => {});
  await cutShort(context, runId, flags);
  await atMost(lastWordMs, stderr.flush());
  process.exit(125);
}
