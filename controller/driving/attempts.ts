import { CloseoutError } from '../../events/errors.js';
import { isAtRest, isParked } from '../../machines/queries.js';
import { restore } from '../../machines/restore.js';
import { retryOf } from '../../machines/retry.js';
import { recordOf } from '../../projections/completion.js';
import { planOf } from '../../projections/projection.js';
import type { RunRecord } from '../../projections/record.js';
import { readChecked } from '../../stores/codec.js';
import { findRun } from '../log/history.js';
import { pricedAs } from '../requests/plan.js';
import type { RunRequest, TaskFunction } from '../requests/request.js';
import type { RunCallbacks, RunOptions } from '../runtime/options.js';
import { checkCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { checkFolder, saveArtifacts } from '../task/save-artifacts.js';
import { RunSecrets } from '../task/secrets.js';
import type { Driver } from './driver.js';
import { producersBackend } from './producer.js';
import { begin, prepare, type Submission } from './submit.js';
import { isConflict, join } from './takeover.js';

/** A run that has been admitted. */
export interface StartedRun<Name extends string = string> {
  readonly runId: string;
  /** The record, once the run is closed or at rest. After a retry, it is the retry's. */
  readonly done: Promise<RunRecord<Name>>;
}

export async function whenSettled(
  runtime: Runtime,
  runId: string,
  driver: Driver | undefined,
  callbacks: RunCallbacks,
): Promise<RunRecord> {
  if (driver === undefined) return join(runtime, runId, callbacks);
  // A driver that lost its lease can still wait for the one that has it.
  const record = await driver.done.catch((error: unknown) => (isConflict(error) ? undefined : Promise.reject(error)));
  if (record === undefined) {
    const { committed } = driver.journal;
    return join(runtime, runId, {
      ...callbacks,
      onEvent: (event) => event.seq > committed && callbacks.onEvent?.(event),
    });
  }
  if (isAtRest(driver.journal.state) || isParked(driver.journal.state)) return record;
  throw new CloseoutError(
    'closed',
    `The controller closed while run ${runId} was open. "closeout cleanup" resumes it.`,
  );
}

/** The retry that a run is owed, ready to be logged. It goes to the first attempt's address, unless it is for any worker. */
export async function owedRetry(
  runtime: Runtime,
  first: RunRecord,
  { task, forAnyWorker = false }: { readonly task?: TaskFunction | undefined; readonly forAnyWorker?: boolean },
): Promise<Submission | undefined> {
  // This only saves reading the log again for the many runs that no rule would retry.
  if (!first.task.retryable) return undefined;
  const events = await readChecked(runtime.store, await findRun(runtime.store, first.runId));
  const state = restore(events);
  const retry = retryOf(state, { hasFunction: task !== undefined });
  if (retry === undefined) return undefined;
  const secrets = new RunSecrets();
  await secrets.resolve(retry.request.secrets, runtime.secrets).catch(runtime.onError);
  const { capturedInput } = state.plan;
  // The first event has the request without the pin of the worker that began it.
  const { request } = forAnyWorker ? planOf(events.slice(0, 1)) : retry;
  const backend = forAnyWorker ? producersBackend(runtime, request) : runtime.backend(request.backend, state.plan);
  return { ...retry, request, backend: pricedAs(state.plan, backend), capturedInput, task, secrets };
}

/** Makes and drives the retry that a run is owed. Undefined if there is none or it is refused: the first record stands. */
export async function retry(
  runtime: Runtime,
  first: RunRecord,
  callbacks: RunCallbacks,
  task?: TaskFunction,
): Promise<RunRecord | undefined> {
  const second = await owedRetry(runtime, first, { task });
  if (second === undefined || callbacks.signal?.aborted) return undefined;
  let driver: Driver | undefined;
  try {
    driver = await begin(runtime, second, callbacks);
  } catch (error) {
    runtime.onError(error);
    return undefined;
  }
  return whenSettled(runtime, second.runId, driver, callbacks);
}

/**
 * Copies the artifacts to `out` while the host's removal is being confirmed, if all are saved and no retry can follow.
 * It gives a function that waits for that copy, and tells whether one was made.
 */
function copyDuringCleanup(runtime: Runtime, driver?: Driver, out?: string): () => Promise<boolean> {
  let copied: Promise<boolean> | undefined;
  if (out !== undefined) {
    driver?.follow({
      onEvent(event) {
        // Any sooner, the copy would need room on the disk beside the workspace's.
        if (copied || event.type !== 'resource.deleteAccepted' || event.data.name !== 'host') return;
        const record = recordOf(driver.journal.events.slice(0, event.seq));
        if (record.task.retryable || record.artifacts.status !== 'complete') return;
        // A copy that fails is made again at the end, which reports the cause.
        copied = saveArtifacts(runtime.store.blobs, record, out).then(
          () => true,
          () => false,
        );
      },
    });
  }
  return async () => copied ?? false;
}

async function attempts(
  runtime: Runtime,
  submission: Submission,
  driver: Driver | undefined,
  options: RunOptions,
): Promise<RunRecord> {
  const isCopied = copyDuringCleanup(runtime, driver, options.out);
  // Even after a failure the copy is awaited, since one that is cut short leaves its drafts in the folder.
  const first = await whenSettled(runtime, submission.runId, driver, options).finally(isCopied);
  const second = await retry(runtime, first, options, submission.task);
  if (options.out !== undefined && !(await isCopied())) {
    // The folder gets one attempt's files and never a mix: the retry's if it has them all, or else the first's.
    const hasNone = first.artifacts.items.every(({ status }) => status !== 'collected');
    const chosen = second && (second.artifacts.status === 'complete' || hasNone) ? second : first;
    await saveArtifacts(runtime.store.blobs, chosen, options.out);
  }
  return second ?? first;
}

export async function start(runtime: Runtime, request: RunRequest, options: RunOptions): Promise<StartedRun> {
  checkCallbacks(options);
  const submission = await prepare(runtime, request, true, undefined, options.signal);
  if (options.out !== undefined) await checkFolder(options.out);
  const done = attempts(runtime, submission, await begin(runtime, submission, options), options);
  // A service that never awaits `done` must not crash on it. The run stays in the log either way.
  done.catch(() => {});
  return { runId: submission.runId, done };
}
