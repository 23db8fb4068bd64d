import { badRequest, CloseoutError } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import { retryIdOf } from '../../events/request.js';
import { type Decision, decide } from '../../machines/operator.js';
import { isAtRest } from '../../machines/queries.js';
import { restore } from '../../machines/restore.js';
import { recordOf } from '../../projections/completion.js';
import type { RunRecord } from '../../projections/record.js';
import { readChecked } from '../../stores/codec.js';
import { owedRetry, retry, whenSettled } from '../driving/attempts.js';
import { onOtherInstances } from '../driving/reach.js';
import { begin, enqueue } from '../driving/submit.js';
import { join, takeOver } from '../driving/takeover.js';
import { findRun, isDriven, readRecord } from '../log/history.js';
import { Journal } from '../log/journal.js';
import type { RunCallbacks } from '../runtime/options.js';
import { checkCallbacks, checkWhole } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';

function whyNot(decision: Decision, { runId, next }: RunRecord): string {
  const step = next.find((candidate) => candidate.do === decision.do);
  const paused = next.some((other) => other.do === 'cleanup' && other.notBefore === step?.notBefore);
  if (step?.notBefore)
    return `${paused ? `The provider of run ${runId} asked for a pause` : `The create of run ${runId} could still land`}. Try again at ${step.notBefore}.`;
  if (decision.do === 'resolve-attempt') return `Run ${runId} has no unanswered create to resolve.`;
  if (decision.do === 'abandon-artifacts') return `Run ${runId} holds no host for unsaved artifacts.`;
  return `Run ${runId} has nothing to write off.`;
}

/** No driver can take a run whose instance is gone, so it would never come to rest. A write-off cancels it first. */
async function restIfUnreachable(runtime: Runtime, runId: string): Promise<void> {
  const head = await findRun(runtime.store, runId);
  if (!head.summary?.open || head.summary.resting || isDriven(runtime, head)) return;
  const events = await readChecked(runtime.store, head);
  if ((await onOtherInstances(runtime, restore(events), events)).size === 0) return;
  const taken = await takeOver(runtime, head, { forWriteOff: true, callbacks: { signal: AbortSignal.abort() } });
  if (typeof taken === 'object') await taken.done;
}

/** Carries out an operator's decision on a resting run, and drives it until it is closed or rests again. */
export async function applyDecision(runtime: Runtime, runId: string, decision: Decision): Promise<RunRecord> {
  if (decision.do === 'write-off' && !(decision.reason?.trim() && decision.reason.length <= limits.messageLength)) {
    throw badRequest(`A write-off needs a reason, of ${limits.messageLength} characters at most.`);
  }
  const forWriteOff = decision.do === 'write-off';
  if (forWriteOff) await restIfUnreachable(runtime, runId);
  const head = await findRun(runtime.store, runId);
  if (head.summary?.open && !head.summary.resting) {
    const message = `Run ${head.stream} is not at rest. Wait for its driver, or run "closeout cleanup ${head.stream}" first.`;
    throw new CloseoutError('not-allowed', message);
  }
  const taken = await takeOver(runtime, head, { decide: (state, now) => decide(state, decision, now), forWriteOff });
  if (taken === 'driven') throw new CloseoutError('conflict', `Another process is working on run ${head.stream}.`);
  if (taken === 'at-rest')
    throw new CloseoutError('not-allowed', whyNot(decision, await readRecord(runtime.store, head)));
  return whenSettled(runtime, head.stream, taken, {});
}

export async function cancel(runtime: Runtime, runId: string): Promise<RunRecord> {
  const head = await findRun(runtime.store, runId);
  runtime.drivers.get(head.stream)?.cancel();
  if (head.summary?.open) await runtime.store.requestCancel(head.stream);
  const record = await join(runtime, head.stream, {});
  // Making the retry that is owed, already cancelled, keeps any other process from making it later.
  const owed = await owedRetry(runtime, record, { forAnyWorker: !runtime.backends.has(record.backend) });
  const cancelled = { signal: AbortSignal.abort() };
  if (owed !== undefined) await begin(runtime, owed, cancelled).catch(runtime.onError);
  const retryId = retryIdOf(runId);
  await runtime.drivers.get(retryId)?.holding.catch(() => {});
  const retryHead = await runtime.store.head(retryId);
  // A run that only has that name is someone else's.
  const isRetried = retryHead !== null && (await readRecord(runtime.store, retryHead)).retryOf === runId;
  return isRetried ? cancel(runtime, retryId) : record;
}

/** How to resume a run. */
export interface ResumeOptions extends RunCallbacks {
  /**
   * Drive it for one turn, as a worker does: return at once if another driver has it, give it up rather than wait
   * longer than this, resolve a create that can no longer land, and enqueue a retry that was asked for.
   */
  readonly maxWaitMs?: number;
}

export async function resume(
  runtime: Runtime,
  runId: string,
  { maxWaitMs, ...callbacks }: ResumeOptions,
): Promise<RunRecord> {
  checkCallbacks(callbacks);
  const head = await findRun(runtime.store, runId);
  const taken = await takeOver(runtime, head, {
    callbacks,
    maxWaitMs,
    queued: maxWaitMs !== undefined,
    onlyInReach: maxWaitMs !== undefined,
    decide(state, now) {
      if (!isAtRest(state)) return [];
      const resolving = maxWaitMs === undefined ? [] : decide(state, { do: 'resolve-attempt' }, now);
      return resolving.length > 0 ? resolving : decide(state, { do: 'cleanup' }, now);
    },
  });
  if (maxWaitMs === undefined) {
    if (taken === 'driven') return join(runtime, head.stream, callbacks);
    const settled =
      taken === 'at-rest'
        ? await readRecord(runtime.store, head)
        : await whenSettled(runtime, head.stream, taken, callbacks);
    return (await retry(runtime, settled, callbacks)) ?? settled;
  }

  if (taken === 'driven') return readRecord(runtime.store, head);
  const record = taken === 'at-rest' ? await readRecord(runtime.store, head) : await taken.done;
  const second = await owedRetry(runtime, record, { forAnyWorker: true });
  if (second === undefined) return record;
  await enqueue(runtime, second).catch((error: unknown) => {
    if (error instanceof CloseoutError && error.code === 'store-unavailable') throw error;
    runtime.onError(error);
  });
  return record;
}

export async function reconcileUsage(runtime: Runtime, runId: string, billedMicros: number): Promise<RunRecord> {
  checkWhole('The billed amount, in micros,', billedMicros ?? Number.NaN);
  const head = await findRun(runtime.store, runId);
  const events = await readChecked(runtime.store, head);
  const journal = new Journal(runtime, restore(events), events);
  journal.outputBytes = head.summary?.outputBytes;
  if (!journal.accept({ type: 'usage.reconciled', data: { billedMicros } })) {
    const why = head.summary?.open ? 'is still open, so its bill is not final' : 'is reconciled already';
    throw new CloseoutError('not-allowed', `Run ${head.stream} ${why}.`);
  }
  await journal.commit(false);
  return recordOf(events);
}
