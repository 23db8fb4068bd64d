import { CloseoutError } from '../events/errors.js';
import { retryIdOf } from '../events/request.js';
import { isAtRest } from '../machines/standing.js';
import { mayRetry } from '../projections/completion.js';
import type { RunRecord } from '../projections/record.js';
import { checkFollowing } from './check-options.js';
import type { Driver } from './driver.js';
import type { Following, RunOptions } from './options.js';
import type { RunRequest } from './request.js';
import type { Runtime } from './runtime.js';
import { checkFolder, saveArtifacts } from './save-artifacts.js';
import { begin, prepare, type Submission } from './start.js';
import { isConflict, join } from './takeover.js';
import { Vault } from './vault.js';

/** A run that has been admitted. */
export interface StartedRun<Name extends string = string> {
  readonly runId: string;
  /** The record, once the run is closed or at rest. After a retry, it is the retry's. */
  readonly done: Promise<RunRecord<Name>>;
}

async function finish(
  runtime: Runtime,
  runId: string,
  driver: Driver | undefined,
  following: Following,
): Promise<RunRecord> {
  if (driver === undefined) return join(runtime, runId, following);
  // A driver that lost its lease can still wait for the one that has it.
  const record = await driver.done.catch((error: unknown) => (isConflict(error) ? undefined : Promise.reject(error)));
  if (record === undefined) {
    const { committed } = driver.journal;
    return join(runtime, runId, {
      ...following,
      onEvent: (event) => event.seq > committed && following.onEvent?.(event),
    });
  }
  if (isAtRest(driver.journal.state)) return record;
  throw new CloseoutError(
    'closed',
    `The controller closed while run ${runId} was open. "closeout cleanup" resumes it.`,
  );
}

/** The second attempt's record, or undefined if it is refused: the first one's still stands. */
export async function retry(
  runtime: Runtime,
  first: Pick<Submission, 'runId' | 'request' | 'task'>,
  following: Following,
): Promise<RunRecord | undefined> {
  const vault = new Vault();
  await vault.resolve(first.request.secrets, runtime.secrets);
  const second = { ...first, runId: retryIdOf(first.runId), retryOf: first.runId, vault };
  let driver: Driver | undefined;
  try {
    driver = await begin(runtime, second, following);
  } catch (error) {
    runtime.onError(error);
    return undefined;
  }
  return finish(runtime, second.runId, driver, following);
}

async function attempts(
  runtime: Runtime,
  submission: Submission,
  driver: Driver | undefined,
  options: RunOptions,
): Promise<RunRecord> {
  const first = await finish(runtime, submission.runId, driver, options);
  const wanted = submission.request.retry && !options.signal?.aborted;
  const second = wanted && mayRetry(first) ? await retry(runtime, submission, options) : undefined;
  if (options.out !== undefined) {
    // The folder gets one attempt's files and never a mix: the retry's if it has them all, or else the first's.
    const hasNone = first.artifacts.items.every(({ status }) => status !== 'collected');
    const chosen = second && (second.artifacts.status === 'complete' || hasNone) ? second : first;
    await saveArtifacts(runtime.store.blobs, chosen, options.out);
  }
  return second ?? first;
}

export async function start(runtime: Runtime, request: RunRequest, options: RunOptions): Promise<StartedRun> {
  checkFollowing(options);
  const submission = await prepare(runtime, request, true);
  if (options.out !== undefined) await checkFolder(options.out);
  const done = attempts(runtime, submission, await begin(runtime, submission, options), options);
  // A service that never awaits `done` must not crash on it. The run stays in the log either way.
  done.catch(() => {});
  return { runId: submission.runId, done };
}
