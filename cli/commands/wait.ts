import { setTimeout as sleep } from 'node:timers/promises';
import { pollMs } from '../../controller/log/history.js';
import { restore } from '../../machines/restore.js';
import { retryOf } from '../../machines/retry.js';
import { type CliContext, inHistory } from '../context.js';
import { reportFailure } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { exitCodeOf } from '../run/exit-code.js';
import { warn } from '../streams.js';
import { NoDriver, watch } from '../watch/watch.js';
import { printRecord } from './one-run.js';

/** How long a run's driver has to log the retry that is owed. It may have died, or have been refused. */
const retryMs = 5000;

/** The id of the run's retry, if it has or soon gets one. */
async function retryIdOf({ general, store }: CliContext, runId: string): Promise<string | undefined> {
  const owed = retryOf(restore(await general.events(runId)), { hasFunction: true });
  if (owed === undefined) return undefined;
  for (const giveUpAt = performance.now() + retryMs; performance.now() < giveUpAt; await sleep(pollMs)) {
    if ((await store.head(owed.runId)) === null) continue;
    // A run that only has that name is someone else's.
    return (await general.record(owed.runId)).retryOf === runId ? owed.runId : undefined;
  }
  warn(`Run ${runId} is owed a retry, and none has begun.`);
  return undefined;
}

async function waitFor(context: CliContext, runId: string, flags: CommonFlags): Promise<number> {
  try {
    for await (const _ of watch(context, runId));
  } catch (error) {
    if (!(error instanceof NoDriver)) throw error;
    await printRecord(context, await context.general.record(runId), flags);
    return reportFailure(error, 125);
  }
  const record = await context.general.record(runId);
  const retryId = record.task.retryable ? await retryIdOf(context, runId) : undefined;
  if (retryId !== undefined) return waitFor(context, retryId, flags);
  await printRecord(context, record, flags);
  return exitCodeOf(record);
}

export function wait(flags: CommonFlags, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => waitFor(context, await context.general.find(prefix), flags));
}
