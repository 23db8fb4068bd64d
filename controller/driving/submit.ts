import { randomUUID } from 'node:crypto';
import { realpath, stat } from 'node:fs/promises';
import type { Backend } from '../../backends/backend.js';
import { repositoryProblem } from '../../backends/work-tree-top.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import type { LoggedRequest } from '../../events/request.js';
import { initialState } from '../../machines/state.js';
import { planOf } from '../../projections/projection.js';
import { readChecked } from '../../stores/codec.js';
import { canonicalJson } from '../../util/canonical-json.js';
import { findRun } from '../log/history.js';
import { Journal } from '../log/journal.js';
import { parseRequest } from '../requests/parse.js';
import { fitToBackend, planRun } from '../requests/plan.js';
import type { RunRequest, TaskFunction } from '../requests/request.js';
import { checkBlobs } from '../runtime/blobs-check.js';
import type { RunCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { findCheckpoint } from '../task/checkpoint.js';
import { RunSecrets } from '../task/secrets.js';
import { digestOf, givenStdin, storedStdin } from '../task/stdin.js';
import { Driver } from './driver.js';
import { isConflict, launch } from './takeover.js';

/** A request that is ready to be logged. */
export interface Submission {
  readonly runId: string;
  readonly retryOf: string | null;
  readonly request: LoggedRequest;
  readonly backend: Backend;
  readonly task?: TaskFunction | undefined;
  /** It has yet to be read. A retry has none, and takes the first attempt's bytes. */
  readonly stdin?: RunRequest['stdin'];
  readonly secrets: RunSecrets;
}

/** 64 random bits, from the two ends of a UUID, whose bytes Node draws in bulk. */
export function newId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}

/** Checks all that can be checked before anything is created. A queued run's folder and secrets are its worker's. */
export async function prepare(
  runtime: Runtime,
  given: RunRequest,
  runsHere: boolean,
  session?: LoggedRequest['session'],
  signal?: AbortSignal,
): Promise<Submission> {
  runtime.assertOpen();
  const parsed = parseRequest(given, runtime.options.backend.name, session);
  const backend = runtime.backend(parsed.backend);
  const secrets = new RunSecrets();
  const [unset] = await secrets.resolve(parsed.secrets, runtime.secrets);

  if (runsHere) {
    if (unset !== undefined) throw badRequest(`The secret ${unset} is not set. Export it, then run again.`);
    const { input, artifacts } = parsed;
    if (input?.gitOnly === false && !(await stat(input.dir).catch(() => undefined))?.isDirectory()) {
      throw badRequest(`The input ${JSON.stringify(input.dir)} is not a folder.`);
    }
    const problem = input?.git && repositoryProblem(await realpath(input.dir));
    if (problem) throw badRequest(problem);
    const unknown = artifacts.find(({ validator }) => validator !== null && !runtime.options.validators?.[validator]);
    if (unknown) throw badRequest(`The controller has no validator called "${unknown.validator}".`);
    await checkBlobs(runtime.store.blobs, signal).catch(async (error: unknown) => {
      // Joining a run that exists creates nothing.
      if (given.id === undefined || (await runtime.store.head(given.id)) === null) throw error;
    });
  } else if (given.task !== undefined) {
    throw badRequest('An interactive task lives in this process, so it cannot be enqueued.');
  }

  if (parsed.fromRun !== undefined) await findCheckpoint(runtime.store, parsed.fromRun);
  const request = await fitToBackend(secrets.hideIn(parsed), backend);
  return { runId: given.id ?? newId(), retryOf: null, request, backend, task: given.task, stdin: given.stdin, secrets };
}

async function newJournal(
  runtime: Runtime,
  { runId, retryOf, request, backend }: Submission,
  queued: boolean,
): Promise<Journal> {
  const owner = await runtime.owner();
  const now = runtime.clock.now();
  const { lateChargeMicros = 0 } = runtime.options;
  const plan = planRun(request, backend, { owner, runId, retryOf, now, lateChargeMicros, queued });
  const journal = new Journal(runtime, initialState(plan), []);
  journal.accept({ type: 'run.requested', data: plan }, now);
  return journal;
}

/** One id stands for one exact request. */
async function assertSameRequest({ store }: Runtime, { runId, request, retryOf }: Submission): Promise<void> {
  const existing = planOf(await readChecked(store, await findRun(store, runId)));
  if (existing.retryOf === retryOf && canonicalJson(existing.request) === canonicalJson(request)) return;
  throw new CloseoutError('bad-request', `Run ${runId} exists with a different request. Use another id.`);
}

/**
 * Stores all of a run's standard input before `log` logs the run, so that every driver finds the same bytes. They are
 * removed if the run is refused.
 */
async function withStdin<Result>(
  { store }: Runtime,
  submission: Submission,
  signal: AbortSignal | undefined,
  log: (submission: Submission) => Promise<Result>,
): Promise<Result> {
  const { runId, retryOf, request } = submission;
  if (request.stdin === undefined) return log(submission);
  const source =
    retryOf === null ? givenStdin(submission.stdin, signal) : storedStdin(store, retryOf, request.stdin).read();
  // A run that exists has its bytes, so these are only compared with them.
  if (await store.head(runId)) {
    return log(
      retryOf === null ? { ...submission, request: { ...request, stdin: await digestOf(source) } } : submission,
    );
  }
  try {
    const { sha256, bytes } = await store.blobs.put(runId, source);
    return await log({ ...submission, request: { ...request, stdin: { sha256, bytes } } });
  } catch (error) {
    if ((await store.head(runId)) === null) await store.blobs.remove(runId);
    throw error;
  }
}

/** Logs a new run and starts to drive it. Undefined if the same run exists already. */
export function begin(runtime: Runtime, submission: Submission, callbacks: RunCallbacks): Promise<Driver | undefined> {
  return withStdin(runtime, submission, callbacks.signal, (ready) => logAndDrive(runtime, ready, callbacks));
}

async function logAndDrive(
  runtime: Runtime,
  submission: Submission,
  callbacks: RunCallbacks,
): Promise<Driver | undefined> {
  const { runId, secrets, task } = submission;
  const journal = await newJournal(runtime, submission, false);
  for (let rival = runtime.drivers.get(runId); rival !== undefined; rival = runtime.drivers.get(runId)) {
    const holds = await rival.holding.then(() => true).catch(() => rival.done.catch(() => false));
    if (holds) return void (await assertSameRequest(runtime, submission));
  }

  runtime.assertOpen();
  const driver = new Driver(runtime, journal, { secrets, task });
  if (await launch(driver, callbacks)) return driver;
  return void (await assertSameRequest(runtime, submission));
}

/** Logs a new run with no driver, for a worker to pick up. */
export function enqueue(runtime: Runtime, submission: Submission): Promise<string> {
  return withStdin(runtime, submission, undefined, (ready) => logQueued(runtime, ready));
}

async function logQueued(runtime: Runtime, submission: Submission): Promise<string> {
  const journal = await newJournal(runtime, submission, true);
  await journal.commit(false).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
    return assertSameRequest(runtime, submission);
  });
  return submission.runId;
}
