import { hostOf, isShared } from '../../backends/backend.js';
import type { Secrets } from '../../backends/provider.js';
import { badRequest, CloseoutError, ProviderError, refuseUnknown } from '../../events/errors.js';
import type { PlannedResource } from '../../events/request.js';
import { resourceContext } from '../../machines/state.js';
import { releaseEvent } from '../../machines/task/hostless.js';
import type { RunRecord } from '../../projections/record.js';
import { whenSettled } from '../driving/attempts.js';
import { begin, newId, type Submission } from '../driving/submit.js';
import { join } from '../driving/takeover.js';
import { parseAcquireRequest } from '../requests/parse.js';
import { checkParams } from '../requests/plan.js';
import type { AcquireRequest } from '../requests/request.js';
import { checkCallbacks, type RunCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { acquiredSecrets } from '../task/acquired-secrets.js';
import type { CallingRun } from '../task/driven-run.js';
import { gatherSecrets, loggedFailure } from '../task/gather-secrets.js';
import { RunSecrets } from '../task/secrets.js';
import type { HeldSessions } from './held.js';
import { callingRunOf, exitCodeOf, holdingOf, type Watch } from './parked.js';
import { SessionLog } from './session-log.js';

/** One resource of a run with no host, as its caller uses it. */
export interface HeldResource {
  readonly id: string;
  /** What its provider gave, if anything. Reading it throws where only another process got a one-time secret. */
  readonly secrets: Secrets;
}

/** The resources of a run with no host. They stay until a release, a cancel or the deadline, even if this process dies. */
export interface HeldResources<Name extends string = string> {
  readonly runId: string;
  /** An optional resource that the request did not ask for has no entry. */
  readonly resources: { readonly [N in Name]: HeldResource };
  /** Aborts once this process knows that the task has ended, as at the deadline. The resources are then going. */
  readonly signal: AbortSignal;
  /**
   * Ends the task, by default as a pass, and waits until the run is closed or at rest. It can be repeated, and the first
   * outcome stands. After the deadline, that is a timeout.
   */
  release(options?: { readonly exitCode?: number }): Promise<RunRecord<Name>>;
  /** Releases them for `await using`. Nobody sees that record, so a cleanup that is not verified goes to `onError`. */
  [Symbol.asyncDispose](): Promise<void>;
  /** @internal */
  readonly watch: Watch;
}

function endedError({ runId, task, cleanup, next }: RunRecord): CloseoutError {
  const how = [task.reason ?? task.outcome, task.detail].filter(Boolean).join(': ');
  const errors = task.startedAt === null ? Object.values(cleanup.resources).flatMap((one) => one.errors) : [];
  const cause = errors[0] ? ` The first error: ${errors[0].message}.` : '';
  const advice = next[0] ? ` Its cleanup is not verified. Next: ${next[0].command}` : '';
  return new CloseoutError(
    'not-allowed',
    `Run ${runId} has ended (${how}), so it gives no resources.${cause}${advice}`,
  );
}

function heldResource({ journal, secrets, backend }: CallingRun, { resource }: PlannedResource): HeldResource {
  const { id, secret } = resourceContext(journal.state.context, resource);
  const given = secrets.granted.get(resource);
  const provider = backend.providers[resource];
  const givesAgain = provider !== undefined && !isShared(provider) && provider.secrets !== undefined;
  if (given !== undefined || secret === 'none' || givesAgain) return { id: id ?? '', secrets: given ?? {} };
  // A process that joins the run may only want to release it, so it is the reading that fails.
  return Object.defineProperty({ id: id ?? '', secrets: {} }, 'secrets', {
    enumerable: false,
    get() {
      const advice = 'Give its provider a secrets() call, or acquire under a new id.';
      throw new CloseoutError('not-allowed', `Another process got the one-time secret of the ${resource}. ${advice}`);
    },
  });
}

async function prepare(runtime: Runtime, given: AcquireRequest): Promise<Submission> {
  runtime.assertOpen();
  const request = parseAcquireRequest(given, runtime.options.backend.name);
  const backend = runtime.backend(request.backend);
  if (hostOf(backend)) {
    throw badRequest(`The backend "${backend.name}" has a host, and acquire is for one with none. Use run or open.`);
  }
  await checkParams(request, backend);
  return { runId: given.id ?? newId(), retryOf: null, request, backend, secrets: new RunSecrets() };
}

export async function acquire(
  runtime: Runtime,
  held: HeldSessions,
  request: AcquireRequest,
  callbacks: RunCallbacks,
): Promise<HeldResources> {
  checkCallbacks(callbacks);
  const submission = await prepare(runtime, request);
  const { runId } = submission;
  const driver = await begin(runtime, submission, callbacks);
  const known = acquiredSecrets(runtime);
  if (driver !== undefined) known.set(runId, submission.secrets);
  const secrets = known.get(runId) ?? submission.secrets;
  const cancel = async (): Promise<RunRecord> => join(runtime, runId, { signal: AbortSignal.abort() });

  try {
    await whenSettled(runtime, runId, driver, callbacks);
    // Had another driver taken over on the way, that one could have got a secret.
    if (driver?.journal.state.position.value.task === 'parked') secrets.sawEveryCreate = true;
    const log = await SessionLog.open(runtime, runId);
    if (!(await log.whenParked())) throw endedError(await join(runtime, runId, {}));
    const run = callingRunOf(runtime, log, secrets);
    await gatherSecrets(run).catch(async (thrown: unknown) => {
      const error = await loggedFailure(run, thrown);
      // Nobody has a handle yet, so they would stay until the deadline. A run that was joined is someone else's.
      if (driver !== undefined) await cancel();
      throw new ProviderError(error.kind, `The secrets of run ${runId} could not be read: ${error.message}`, error);
    });
    if (callbacks.signal?.aborted) throw endedError(await cancel());
    return handleOf(runtime, held, log, run);
  } catch (error) {
    if (driver !== undefined) known.delete(runId);
    throw error;
  }
}

function handleOf(runtime: Runtime, held: HeldSessions, log: SessionLog, run: CallingRun): HeldResources {
  const { signal, watch, seeOut } = holdingOf(runtime, held, log);
  let released: RunRecord | undefined;
  async function release(options: { readonly exitCode?: number } = {}): Promise<RunRecord> {
    refuseUnknown('release', options, ['exitCode']);
    const exitCode = exitCodeOf('release', options.exitCode);
    await log.append((state) => releaseEvent(state, exitCode, runtime.clock.now()));
    released = await seeOut();
    return released;
  }
  return {
    runId: log.runId,
    resources: Object.fromEntries(log.state.plan.inventory.map((one) => [one.resource, heldResource(run, one)])),
    signal,
    watch,
    release,
    async [Symbol.asyncDispose]() {
      const [step] = released ? [] : (await release()).next;
      if (step) runtime.onError(new Error(`The cleanup of run ${log.runId} is not verified. Next: ${step.command}`));
    },
  };
}
