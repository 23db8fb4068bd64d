import { badRequest, CloseoutError, refuseUnknown } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import { hostIn } from '../../events/request.js';
import type { Json } from '../../events/resource.js';
import type { RunRecord } from '../../projections/record.js';
import { whenSettled } from '../driving/attempts.js';
import { begin, prepare } from '../driving/submit.js';
import { join } from '../driving/takeover.js';
import type { OpenRequest, Sandbox } from '../requests/request.js';
import { checkCallbacks, type RunCallbacks } from '../runtime/options.js';
import type { Runtime } from '../runtime/runtime.js';
import { sandboxOf } from '../task/sandbox.js';
import { checkFolder, saveArtifacts } from '../task/save-artifacts.js';
import type { RunSecrets } from '../task/secrets.js';
import type { HeldSessions } from './held.js';
import { exitCodeOf, holdingOf, type Watch } from './parked.js';
import { portOf } from './port.js';
import { SessionLog } from './session-log.js';

/** How to end a session. */
export interface FinishOptions {
  /** Default 0, a pass. */
  readonly exitCode?: number;
  /** Kept as the record's `task.result`, up to 64 KiB of JSON. */
  readonly result?: Json;
  /** A folder to copy the artifacts into. */
  readonly out?: string;
}

/** A handle to a session. It holds nothing, so it needs no closing, and any number of them can be in use at once. */
export interface SandboxSession<Name extends string = string> extends Sandbox {
  /**
   * Logs the verdict, ends the task, and waits until the run is closed or at rest. Any process can repeat it. The first
   * verdict stands, and a session that has ended otherwise keeps that outcome.
   */
  finish(options?: FinishOptions): Promise<RunRecord<Name>>;
  /** @internal */
  readonly watch: Watch;
}

function asJson(given: unknown): Json | undefined {
  try {
    return given === undefined ? undefined : JSON.parse(JSON.stringify(given));
  } catch {
    throw badRequest("A session's result must be JSON.");
  }
}

function resultOf(given: Json | undefined, secrets: RunSecrets): Json | undefined {
  function mask(text: string): string {
    if (secrets.unknown === undefined) return secrets.mask(text);
    throw badRequest(`A session's result is logged, so it can hold no text, which may quote ${secrets.unknown}.`);
  }
  const text = JSON.stringify(given, (_key, value) => (typeof value === 'string' ? mask(value) : value));
  if (text === undefined) return undefined;
  if (Buffer.byteLength(text) > limits.resultBytes)
    throw badRequest("A session's result is over the limit of 64 KiB. Save it as an artifact.");
  if (secrets.mask(text) !== text)
    throw badRequest("A session's result is logged, so it cannot hold a secret in a key or a number.");
  return JSON.parse(text);
}

function endedError({ runId, task }: RunRecord): CloseoutError {
  const how = [task.reason ?? task.outcome, task.detail].filter(Boolean).join(': ');
  return new CloseoutError('not-allowed', `Session ${runId} has ended (${how}), so it takes no more calls.`);
}

async function handleOf(runtime: Runtime, held: HeldSessions, log: SessionLog): Promise<SandboxSession> {
  const { signal, watch, seeOut } = holdingOf(runtime, held, log);
  const port = await portOf(runtime, log, signal, async () => endedError(await seeOut()));

  return {
    ...sandboxOf(port),
    watch,
    async finish(options = {}) {
      refuseUnknown('finish', options, ['exitCode', 'result', 'out']);
      const exitCode = exitCodeOf('finish', options.exitCode);
      const result = resultOf(asJson(options.result), port.run.secrets);
      if (options.out !== undefined) await checkFolder(options.out);
      await log.append(() => ({
        type: 'task.returned',
        data: { exitCode, ...(result !== undefined && { value: result }) },
      }));
      const record = await seeOut();
      if (options.out !== undefined) await saveArtifacts(runtime.store.blobs, record, options.out);
      return record;
    },
  };
}

export async function attach(runtime: Runtime, held: HeldSessions, runId: string): Promise<SandboxSession> {
  runtime.assertOpen();
  const log = await SessionLog.open(runtime, runId);
  if (!hostIn(log.state.plan.inventory)) {
    const advice = 'Acquire the same id to join it, or cancel it to remove its resources.';
    throw new CloseoutError('not-allowed', `Run ${runId} has no host, so it is no session. ${advice}`);
  }
  await log.whenParked();
  return handleOf(runtime, held, log);
}

export async function open(
  runtime: Runtime,
  held: HeldSessions,
  given: OpenRequest,
  callbacks: RunCallbacks,
): Promise<SandboxSession> {
  checkCallbacks(callbacks);
  const { idleMs = null, ...request } = given ?? {};
  const submission = await prepare(runtime, request, true, { idleMs }, callbacks.signal);
  const driver = await begin(runtime, submission, callbacks);
  if (driver !== undefined) await whenSettled(runtime, submission.runId, driver, callbacks);
  const log = await SessionLog.open(runtime, submission.runId);
  // Opening it again is a call like any other.
  const isOpen = await log.append(() =>
    driver === undefined && idleMs !== null ? { type: 'task.sessionUsed', data: {} } : undefined,
  );
  if (!isOpen) throw endedError(await join(runtime, submission.runId, {}));
  return handleOf(runtime, held, log);
}
