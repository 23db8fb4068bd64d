import { setTimeout as sleep } from 'node:timers/promises';
import { findRun } from '../../controller/log/history.js';
import { hostIn, type Plan } from '../../events/request.js';
import { type CliContext, inHistory } from '../context.js';
import type { CommonFlags } from '../flags/run.js';
import { bytesPlace } from '../open-store.js';
import { stdout, warn } from '../streams.js';
import { taskDetail } from '../text/details.js';
import { unseenOutput } from '../watch/unseen-output.js';
import { patiently, watch } from '../watch/watch.js';

/** Each look reads all the kept output, so a follower pauses in step with its size. */
const followedBytesPerMs = 8192;
/** How long a follower may find nothing before it says where it looks. */
const silenceMs = 10_000;

/** Prints the output until it has all been copied. False if there was none. */
async function follow(context: CliContext, { labels, request }: Plan, place: string): Promise<boolean> {
  let seen = 0;
  let noteAt = performance.now() + silenceMs;
  for await (const { summary } of watch(context, labels.run)) {
    const kept = await patiently(() => context.store.blobs.getOutput(labels.run));
    if (kept !== null) {
      const unseen = unseenOutput(kept, request.maxOutputBytes, seen);
      seen = unseen.seen;
      await stdout.write(unseen.bytes);
    }
    if (summary?.outputBytes !== undefined || !summary?.open || stdout.closed) break;
    if (kept === null && performance.now() > noteAt) {
      warn(`no output has come to ${place} yet`);
      noteAt = Infinity;
    }
    await sleep((kept?.length ?? 0) / followedBytesPerMs);
  }
  return seen > 0;
}

/** Says why a run has no output here. That is an error only if it is known to have had some. */
async function explainNone({ general, store }: CliContext, { labels, request }: Plan, place: string): Promise<number> {
  const record = await general.record(labels.run);
  const { runId, task } = record;
  const { summary } = await findRun(store, runId);
  const elsewhere = 'was pruned, or is kept in another place, which --blobs can name';
  if (summary?.outputBytes) {
    warn(`The output of run ${runId} is not in ${place}. It ${elsewhere}.`);
    return 1;
  }
  if (request.maxOutputBytes === 0) warn(`Run ${runId} was asked to keep no output.`);
  else if (task.parked) warn("A session's output is kept once it has ended.");
  else if (task.startedAt === null && task.outcome === null) warn(`The task of run ${runId} has not started yet.`);
  else if (task.startedAt === null)
    warn(`The task of run ${runId} never started: ${taskDetail(record) || 'cancelled'}`);
  else if (summary?.outputBytes === 0) warn(`The task of run ${runId} printed nothing.`);
  else if (task.outcome === null) warn(`No output of run ${runId} has come to ${place} yet.`);
  else warn(`There is no output of run ${runId} in ${place}. Either none was copied, or it ${elsewhere}.`);
  return 0;
}

export function logs(flags: CommonFlags & { readonly follow?: boolean }, prefix: string): Promise<number> {
  return inHistory(flags, async (context) => {
    const runId = await context.general.find(prefix);
    const output = flags.follow ? null : await context.general.output(runId);
    if (output !== null) return stdout.write(output).then(() => 0);
    const plan = await context.planOf(runId);
    if (!hostIn(plan.inventory)) {
      warn(`Run ${runId} has no host, so it has no output.`);
      return 0;
    }
    const place = bytesPlace(flags, context.config);
    if (flags.follow && plan.request.maxOutputBytes > 0 && (await follow(context, plan, place))) return 0;
    // The first of the output may have come since the look above.
    const late = await context.general.output(runId);
    return late === null ? explainNone(context, plan, place) : stdout.write(late).then(() => 0);
  });
}
