import { CloseoutError } from '../../events/errors.js';
import type { NewEvent } from '../../events/event.js';
import { isUnbegun, unbegunInTime } from '../../machines/placement.js';
import { isAtRest } from '../../machines/queries.js';
import { restore } from '../../machines/restore.js';
import type { RunState } from '../../machines/state.js';
import type { RunRecord } from '../../projections/record.js';
import { readChecked } from '../../stores/codec.js';
import type { Head } from '../../stores/store.js';
import { sleep } from '../../util/clock.js';
import { Call, unwatched } from '../calls/call.js';
import { activityIn, findRun, isDriven, pollMs, readRecord } from '../log/history.js';
import { Journal } from '../log/journal.js';
import { restedLog } from '../log/rested.js';
import { controllerVersion } from '../requests/plan.js';
import type { RunCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { acquiredSecrets } from '../task/acquired-secrets.js';
import { RunSecrets } from '../task/secrets.js';
import { Driver, type DriverOptions } from './driver.js';
import { place } from './place.js';
import { assertOwnInstances, assertOwnScopes, OutOfReach, onOtherInstances } from './reach.js';

/** A teardown needs no secret, so it does not wait long for the hook that gives them. */
const secretsTimeoutMs = 30_000;

export interface Takeover extends DriverOptions {
  /** The operator's events for the run as it stands. */
  readonly decide?: (state: RunState, now: number) => NewEvent[];
  readonly callbacks?: RunCallbacks;
  /** Throw, and append nothing, if the run's resources are in a scope that this controller does not reach. */
  readonly onlyInReach?: boolean;
  /** A queue holds a job for the run, so a worker comes back for it when this driver leaves. */
  readonly queued?: boolean;
  /** The run is to be written off. Take it even if another instance holds it, and then call nothing there. */
  readonly forWriteOff?: boolean;
}

export function isConflict(error: unknown): boolean {
  return error instanceof CloseoutError && error.code === 'conflict';
}

/** Sets a new driver going, and waits for its first commit. False if another driver's append came first. */
export async function launch(driver: Driver, callbacks: RunCallbacks): Promise<boolean> {
  driver.follow(callbacks);
  driver.advance();
  try {
    await driver.holding;
    return true;
  } catch (error) {
    await driver.done.catch(() => {});
    if (isConflict(error)) return false;
    throw error;
  }
}

/**
 * Becomes the driver of a run that has none, unless it is at rest or parked. The append of `run.resumed` is the takeover: it expects the sequence
 * number that the head showed, so of two takers only one wins, and the old driver fails at its next append.
 */
export async function takeOver(
  runtime: Runtime,
  head: Head,
  options: Takeover,
): Promise<Driver | 'driven' | 'at-rest'> {
  if (isDriven(runtime, head)) return 'driven';
  if (head.summary?.open && !head.summary.resting && (await activityIn(runtime, head)) === 'parked') return 'at-rest';
  const rested = restedLog(runtime.store, head);
  const events = rested ? [...rested.events] : await readChecked(runtime.store, head);
  const journal = new Journal(runtime, rested?.state ?? restore(events), events);
  journal.outputBytes = head.summary?.outputBytes;
  const { plan } = journal.state;
  if (options.onlyInReach) assertOwnScopes(runtime, journal.state);
  const wasResting = isAtRest(journal.state);
  const decided = options.decide?.(journal.state, journal.clock.now()) ?? [];
  if (wasResting && decided.length === 0) return 'at-rest';

  if (!options.forWriteOff) await assertOwnInstances(runtime, journal.state, events, options.queued);
  const unreachable = options.forWriteOff ? await onOtherInstances(runtime, journal.state, events) : undefined;

  // A queued run that is only to be closed needs no place. A worker still looks, to record why it could not begin in time.
  const isLate = journal.clock.now() >= journal.state.context.tooLateAt;
  const isEnding = head.cancelRequested || options.forWriteOff || (isLate && !options.queued);
  const placed = isUnbegun(journal.state) && !isEnding ? await place(runtime, journal) : undefined;
  const hasOtherEnd = head.cancelRequested || decided.length > 0 || placed?.events.length;
  const ending = hasOtherEnd ? (placed?.events ?? []) : unbegunInTime(journal.state, journal.clock.now());

  // Whatever can be resolved now is known in time to be kept out of error text.
  const secrets = acquiredSecrets(runtime).get(head.stream) ?? new RunSecrets();
  // An empty value is what CI gives for a secret that it lacks, and it masks nothing that the first driver knew.
  const source = async (name: string): Promise<string | undefined> => (await runtime.secrets(name)) || undefined;
  const asking = new Call(runtime.clock, {}, unwatched, secrets);
  await asking.within(secretsTimeoutMs, () => secrets.resolve(plan.request.secrets, source)).catch(runtime.onError);
  runtime.assertOpen();
  if (events.length > head.seq || runtime.drivers.has(head.stream)) return 'driven';

  const resumed = { controllerVersion, queued: options.queued ?? false };
  journal.accept({ type: 'run.resumed', data: placed ? { ...resumed, placement: placed.placement } : resumed });
  for (const event of [...ending, ...decided]) {
    const isWorded = event.type === 'resource.writtenOff';
    journal.accept(isWorded ? { ...event, data: { ...event.data, reason: secrets.mask(event.data.reason) } } : event);
  }
  const driver = new Driver(runtime, journal, { ...options, secrets, wasResting, unreachable });
  if (head.cancelRequested) driver.cancel();
  return (await launch(driver, options.callbacks ?? {})) ? driver : 'driven';
}

/** Whether a takeover failed only because the run is not for this controller, while its own worker is due to come. */
export async function isLeftToWorker(runtime: Runtime, head: Head, error: unknown): Promise<boolean> {
  const lacksBackend = !runtime.backends.has(head.summary?.backend ?? '') && Object(error).code === 'bad-request';
  return (error instanceof OutOfReach || lacksBackend) && (await activityIn(runtime, head)) === 'queued';
}

/** Gives a follower each event once, however many times the run changes driver. */
function once(callbacks: RunCallbacks): RunCallbacks {
  let seq = 0;
  const { onEvent } = callbacks;
  if (onEvent === undefined) return callbacks;
  return {
    ...callbacks,
    onEvent(event) {
      if (event.seq <= seq) return undefined;
      seq = event.seq;
      return onEvent(event);
    },
  };
}

/** Waits until a run is closed, at rest or parked, whoever drives it, and drives it if nobody does. */
export async function join(runtime: Runtime, runId: string, given: RunCallbacks): Promise<RunRecord> {
  const { store, clock } = runtime;
  const callbacks = once(given);
  let seen = 0;
  for (;;) {
    runtime.assertOpen();
    const local = runtime.drivers.get(runId);
    if (local !== undefined) {
      local.follow(callbacks);
      await local.done.catch((error: unknown) => (isConflict(error) ? undefined : Promise.reject(error)));
    }

    const head = await findRun(store, runId);
    if (callbacks.onEvent && head.seq > seen) {
      for (const event of await readChecked(store, head)) runtime.guarded(() => callbacks.onEvent?.(event));
      seen = head.seq;
    }
    if (!head.summary?.open || head.summary.resting) return readRecord(store, head);
    if (callbacks.signal?.aborted && !head.cancelRequested) {
      await store.requestCancel(runId);
      continue;
    }

    const taken = await takeOver(runtime, head, { callbacks }).catch(async (error: unknown) =>
      (await isLeftToWorker(runtime, head, error)) ? ('driven' as const) : Promise.reject(error),
    );
    if (taken === 'at-rest') return readRecord(store, head);
    if (taken === 'driven') await sleep(clock, pollMs);
    else await taken.done.catch((error: unknown) => (isConflict(error) ? undefined : Promise.reject(error)));
  }
}
