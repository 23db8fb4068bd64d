import { randomUUID } from 'node:crypto';
import { type Backend, hostOf } from '../../backends/backend.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import type { LoggedRequest, Plan } from '../../events/request.js';
import { initialState } from '../../machines/state.js';
import { planOf } from '../../projections/projection.js';
import { readChecked } from '../../stores/codec.js';
import type { Store } from '../../stores/store.js';
import { canonicalJson } from '../../util/canonical-json.js';
import { findRun } from '../log/history.js';
import { Journal } from '../log/journal.js';
import { parseRequest } from '../requests/parse.js';
import { fitToBackend, planRun } from '../requests/plan.js';
import type { RunRequest, TaskFunction } from '../requests/request.js';
import { isAbsent } from '../runtime/absent-backend.js';
import { checkBlobs } from '../runtime/blobs-check.js';
import { checkCallbacks, type RunCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { capture, capturedBytes } from '../task/captured-input.js';
import { findCheckpoint } from '../task/checkpoint.js';
import { RunSecrets } from '../task/secrets.js';
import { digestOf, givenStdin, storedStdin } from '../task/stdin.js';
import { Driver } from './driver.js';
import { checkFolderInput, checkValidators } from './preconditions.js';
import { checkWithoutBackend, producersBackend } from './producer.js';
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
  /** A retry comes with its first attempt's. */
  readonly capturedInput?: Plan['capturedInput'];
  readonly secrets: RunSecrets;
}

/** 64 random bits, from the two ends of a UUID, whose bytes Node draws in bulk. */
export function newId(): string {
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}

/** Checks all that can be checked before anything is created. A queued run's worker checks the rest. */
export async function prepare(
  runtime: Runtime,
  given: RunRequest,
  runsHere: boolean,
  session?: LoggedRequest['session'],
  signal?: AbortSignal,
): Promise<Submission> {
  runtime.assertOpen();
  const parsed = parseRequest(given, runtime.options.backend.name, session);
  const backend = runsHere ? runtime.backend(parsed.backend) : producersBackend(runtime, parsed);
  const secrets = new RunSecrets();
  const [unset] = await secrets.resolve(parsed.secrets, runtime.secrets);

  await checkFolderInput(parsed);
  if (runsHere) {
    if (unset !== undefined) throw badRequest(`The secret ${unset} is not set. Export it, then run again.`);
    checkValidators(runtime, parsed);
    await checkBlobs(runtime.store.blobs, signal).catch(async (error: unknown) => {
      // Joining a run that exists creates nothing.
      if (given.id === undefined || (await runtime.store.head(given.id)) === null) throw error;
    });
  } else if (given.task !== undefined) {
    throw badRequest('An interactive task lives in this process, so it cannot be enqueued.');
  }

  if (parsed.fromRun !== undefined) await findCheckpoint(runtime.store, parsed.fromRun);
  if (isAbsent(backend)) checkWithoutBackend(runtime, backend);
  const request = isAbsent(backend) ? secrets.hideIn(parsed) : await fitToBackend(secrets.hideIn(parsed), backend);
  return { runId: given.id ?? newId(), retryOf: null, request, backend, task: given.task, stdin: given.stdin, secrets };
}

async function newJournal(
  runtime: Runtime,
  { runId, retryOf, request, backend, capturedInput }: Submission,
  queued: boolean,
): Promise<Journal> {
  const owner = await runtime.owner();
  const now = runtime.clock.now();
  const { lateChargeMicros = 0 } = runtime.options;
  const planned = planRun(request, backend, { owner, runId, retryOf, now, lateChargeMicros, queued });
  const plan = capturedInput === undefined ? planned : { ...planned, capturedInput };
  const journal = new Journal(runtime, initialState(plan), []);
  journal.accept({ type: 'run.requested', data: plan }, now);
  return journal;
}

/** One id stands for one exact request. */
async function assertSameRequest({ store, backends }: Runtime, { runId, request, retryOf }: Submission): Promise<void> {
  const existing = planOf((await readChecked(store, await findRun(store, runId))).slice(0, 1));
  // A queued run may be logged without its backend's own pin, which a run that is started directly has.
  const backend = backends.get(request.backend);
  const own = backend && hostOf(backend)?.pin;
  const spelling = ({ pin, ...rest }: LoggedRequest): string =>
    canonicalJson([
      rest,
      pin.runtimeId ?? own?.runtimeId ?? null,
      { ...own?.tools, ...pin.tools },
      { ...own?.assets, ...pin.assets },
    ]);
  if (existing.retryOf === retryOf && (retryOf !== null || spelling(existing.request) === spelling(request))) return;
  throw new CloseoutError('bad-request', `Run ${runId} exists with a different request. Use another id.`);
}

interface Storing {
  readonly signal: AbortSignal | undefined;
  readonly queued: boolean;
}

/** The input's archive, if the run is to have one. A retry gets a copy, since its first attempt can be pruned sooner. */
async function storeInput(
  { blobs }: Store,
  { runId, retryOf, request: { input }, capturedInput }: Submission,
  { signal, queued }: Storing,
): Promise<Plan['capturedInput']> {
  if (capturedInput === undefined) return queued && input ? capture(blobs, runId, input, signal) : undefined;
  if (capturedInput && retryOf) await blobs.put(runId, capturedBytes(blobs, retryOf, capturedInput));
  return capturedInput;
}

/**
 * Stores all of a run's standard input, and a queued run's input, before `log` logs the run, so that every driver finds
 * the same bytes. They are removed if the run is refused.
 */
async function withBytes<Result>(
  { store }: Runtime,
  submission: Submission,
  storing: Storing,
  log: (submission: Submission) => Promise<Result>,
): Promise<Result> {
  const { runId, retryOf, request, capturedInput } = submission;
  if (!request.stdin && !capturedInput && !(storing.queued && request.input)) return log(submission);
  const source =
    request.stdin &&
    (retryOf === null
      ? givenStdin(submission.stdin, storing.signal)
      : storedStdin(store, retryOf, request.stdin).read());
  const withStdin = ({ sha256, bytes }: NonNullable<LoggedRequest['stdin']>): LoggedRequest => ({
    ...request,
    stdin: { sha256, bytes },
  });
  // A run that exists has its bytes, so its standard input is only compared with this one.
  if (await store.head(runId)) {
    return log(source && retryOf === null ? { ...submission, request: withStdin(await digestOf(source)) } : submission);
  }
  try {
    const captured = await storeInput(store, submission, storing);
    const ready = source ? withStdin(await store.blobs.put(runId, source)) : request;
    return await log({ ...submission, request: ready, capturedInput: captured });
  } catch (error) {
    if ((await store.head(runId)) === null) await store.blobs.remove(runId);
    throw error;
  }
}

/** Logs a new run and starts to drive it. Undefined if the same run exists already. */
export function begin(runtime: Runtime, submission: Submission, callbacks: RunCallbacks): Promise<Driver | undefined> {
  return withBytes(runtime, submission, { signal: callbacks.signal, queued: false }, (ready) =>
    logAndDrive(runtime, ready, callbacks),
  );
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
export function enqueue(runtime: Runtime, submission: Submission, signal?: AbortSignal): Promise<string> {
  checkCallbacks({ signal });
  signal?.throwIfAborted();
  return withBytes(runtime, submission, { signal, queued: true }, (ready) => logQueued(runtime, ready));
}

async function logQueued(runtime: Runtime, submission: Submission): Promise<string> {
  const journal = await newJournal(runtime, submission, true);
  await journal.commit(false).catch((error: unknown) => {
    if (!isConflict(error)) throw error;
    return assertSameRequest(runtime, submission);
  });
  return submission.runId;
}
