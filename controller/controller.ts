import { refuseUnknown } from '../events/errors.js';
import type { RunEvent } from '../events/event.js';
import type { RunRecord } from '../projections/record.js';
import { type LogEvent, readChecked } from '../stores/codec.js';
import { sleep } from '../util/clock.js';
import { type StartedRun, start } from './driving/attempts.js';
import { enqueue, prepare } from './driving/submit.js';
import { completeId, findRun, follow, type ListOptions, readLog, readRecord, records } from './log/history.js';
import { type AuditReport, audit } from './operations/audit.js';
import { type CleanupOptions, type CleanupReport, cleanup } from './operations/cleanup.js';
import { applyDecision, cancel, type ResumeOptions, reconcileUsage, resume } from './operations/decisions.js';
import { type PruneReport, prune } from './operations/prune.js';
import { type SweepOptions, type SweepReport, sweep } from './operations/sweep.js';
import type { AcquireRequest, OpenRequest, RunRequest } from './requests/request.js';
import type { ControllerOptions, RunOptions, WithAnyBackends } from './runtime/options.js';
import { Runtime } from './runtime/runtime.js';
import { acquire, type HeldResources } from './sessions/acquire.js';
import { HeldSessions } from './sessions/held.js';
import type { SandboxSession } from './sessions/session.js';
import { attach, open } from './sessions/session.js';
import { checkFolder, saveArtifacts } from './task/save-artifacts.js';
import { readArtifact } from './task/stored-bytes.js';

/** Runs tasks and answers for them. A method that takes a run's id throws `not-found` unless it is exact. */
export interface Controller<Name extends string = string> {
  /** Runs a task until it is closed or at rest. A task that fails is a record, and never an exception. */
  run(request: RunRequest<Name>, options?: RunOptions): Promise<RunRecord<Name>>;
  /** As `run`, but it resolves as soon as the run is admitted and logged. */
  start(request: RunRequest<Name>, options?: RunOptions): Promise<StartedRun<Name>>;
  /** Opens a session, or joins the one with this id and request. It throws if the session could not start, or has ended. */
  open(request?: OpenRequest<Name>, options?: Omit<RunOptions, 'out' | 'onOutput'>): Promise<SandboxSession<Name>>;
  /** A handle to a session that any process has opened. One that has ended can still be finished, for its record. */
  attach(runId: string): Promise<SandboxSession<Name>>;
  /**
   * Creates the resources of a backend with no host, or joins the run with this id and request. It throws, after the
   * cleanup, if one could not be had or the run has ended.
   */
  acquire(request?: AcquireRequest<Name>, options?: Omit<RunOptions, 'out' | 'onOutput'>): Promise<HeldResources<Name>>;
  /** Stores the input, logs a run for any worker of its backend, and gives its id. Its lifetime starts now. */
  enqueue(request: RunRequest<Name>, options?: Pick<RunOptions, 'signal'>): Promise<string>;
  /** Drives an abandoned or resting run until it is closed or at rest, with its retry, or waits for the driver that has it. */
  resume(runId: string, options?: ResumeOptions): Promise<RunRecord<Name>>;
  /** Cancels a run or its retry, whichever process drives it, and waits for its cleanup. */
  cancel(runId: string): Promise<RunRecord<Name>>;

  /** Resumes every abandoned and resting run, and sweeps for orphans. */
  cleanup(options?: CleanupOptions): Promise<CleanupReport>;
  /** Removes this owner's expired resources that belong to no open run. */
  sweep(options?: SweepOptions): Promise<SweepReport>;
  /** Retires an unanswered create that can no longer land, by two more searches. It never deletes. */
  resolveAttempt(runId: string): Promise<RunRecord<Name>>;
  /** Gives up the unsaved artifacts that a host is held for, and tears it down. */
  abandonArtifacts(runId: string): Promise<RunRecord<Name>>;
  /** Closes a resting run without proof. It deletes nothing, and is never called verified. */
  writeOff(runId: string, reason: string): Promise<RunRecord<Name>>;
  /** Records a closed run's bill, in millionths of a currency unit. */
  reconcileUsage(runId: string, billedMicros: number): Promise<RunRecord<Name>>;

  /** Completes a prefix that a person typed into the id of the one run that it fits. */
  find(prefix: string): Promise<string>;
  record(runId: string): Promise<RunRecord<Name>>;
  /** Newest first. */
  list(options?: ListOptions): AsyncIterable<RunRecord<Name>>;
  /** The run's events so far, checked against the hash chain. */
  events(runId: string): Promise<RunEvent[]>;
  /**
   * The run's events, old and new, until it is closed or at rest, the controller closes, or the signal aborts. None of
   * that cancels the run. An unknown id throws on the first read.
   */
  follow(runId: string, options?: { afterSeq?: number; signal?: AbortSignal }): AsyncIterable<RunEvent>;
  /** A stretch of the log of all runs and sweeps. Save the cursor, and pass it back to read on. */
  readLog(options?: { cursor?: string | null; limit?: number }): Promise<{ events: LogEvent[]; cursor: string | null }>;
  /** The task's kept output, or null if there is none. */
  output(runId: string): Promise<Uint8Array | null>;
  /** Checks the collected files again, copies them into a folder, and gives their paths. */
  saveArtifacts(runId: string, out: string): Promise<string[]>;
  /** Streams one collected file. It throws on the first read if there is none, and at the end if the bytes have changed. */
  readArtifact(runId: string, path: string): AsyncIterable<Uint8Array>;
  /** Checks every hash chain, and rebuilds every record. */
  audit(): Promise<AuditReport>;
  /**
   * Removes the artifacts and output of closed runs whose last event is older than this. The log stays, and so does all of a run
   * whose checkpoint an open run starts from.
   */
  prune(options: { olderThanMs: number }): Promise<PruneReport>;

  /**
   * Takes no more runs, gives those under way `graceMs` to finish (default 0), and leaves the rest in the log for
   * another controller to resume. Their tasks keep running, and parked runs stay open. It does not close the store.
   */
  close(options?: { graceMs?: number }): Promise<void>;
}

/** How long a call in flight has to answer when the controller closes. */
const leaveMs = 5000;

async function close(runtime: Runtime, graceMs: number): Promise<void> {
  runtime.closing = true;
  for (const call of runtime.sessionCalls) call.abandon('the controller has closed');
  const drivers = [...runtime.drivers.values()];
  const allDone = new AbortController();
  const done = Promise.allSettled(drivers.map((driver) => driver.done)).then(() => allDone.abort());
  if (graceMs > 0) await sleep(runtime.clock, graceMs, allDone.signal);
  for (const driver of drivers) driver.leave(leaveMs);
  await done;
  runtime.leases.stop();
  await runtime.alerts.flushAll();
}

function known<Options extends object>(
  method: string,
  given: Options | undefined,
  names: readonly (keyof Options & string)[],
): Partial<Options> {
  refuseUnknown(method, given, names);
  return given ?? {};
}

/** Makes a controller, whose backends may lack a host. It holds no timer or connection while it has no run to drive. */
export function createController<Name extends string>(
  options: WithAnyBackends<ControllerOptions<Name>, Name>,
): Controller<Name>;
/** A producer's controller, which only enqueues, needs no backend. */
export function createController<Name extends string>(
  options: Omit<ControllerOptions<Name>, 'backend' | 'backends'>,
): Controller<Name>;
/** Makes a controller whose backends all have a host. */
export function createController<Name extends string>(options: ControllerOptions<Name>): Controller<Name>;
export function createController<Name extends string>(
  options: WithAnyBackends<ControllerOptions<Name>, Name> | Omit<ControllerOptions<Name>, 'backend' | 'backends'>,
): Controller<Name> {
  const runtime = new Runtime(options as ControllerOptions);
  const { store } = runtime;
  const record = async (runId: string): Promise<RunRecord> => readRecord(store, await findRun(store, runId));

  const held = new HeldSessions(runtime);
  const callbacks = ['signal', 'onEvent', 'onOutput', 'onProgress'] as const;
  const controller: Controller = {
    run: async (request, given) => (await start(runtime, request, known('run', given, [...callbacks, 'out']))).done,
    start: async (request, given) => start(runtime, request, known('start', given, [...callbacks, 'out'])),
    open: async (request = {}, given) =>
      open(runtime, held, request, known('open', given, ['signal', 'onEvent', 'onProgress'])),
    attach: (runId) => attach(runtime, held, runId),
    acquire: async (request = {}, given) =>
      acquire(runtime, held, request, known('acquire', given, ['signal', 'onEvent', 'onProgress'])),
    async enqueue(request, given) {
      const { signal } = known('enqueue', given, ['signal']);
      return enqueue(runtime, await prepare(runtime, request, false), signal);
    },
    resume: async (runId, given) => resume(runtime, runId, known('resume', given, [...callbacks, 'maxWaitMs'])),
    async cancel(runId) {
      const cancelled = await cancel(runtime, runId);
      held.ended(runId);
      return cancelled;
    },
    cleanup: async (given) => cleanup(runtime, known('cleanup', given, ['runId', 'quick', 'dryRun', 'onEvent'])),
    sweep: async (given) => sweep(runtime, known('sweep', given, ['quick', 'dryRun'])),
    resolveAttempt: (runId) => applyDecision(runtime, runId, { do: 'resolve-attempt' }),
    abandonArtifacts: (runId) => applyDecision(runtime, runId, { do: 'abandon-artifacts' }),
    writeOff: (runId, reason) => applyDecision(runtime, runId, { do: 'write-off', reason }),
    reconcileUsage: (runId, billedMicros) => reconcileUsage(runtime, runId, billedMicros),
    find: (prefix) => completeId(store, prefix),
    record,
    list: (given) =>
      records(runtime, known('list', given, ['open', 'stuck', 'tags', 'failed', 'sinceMs', 'limit', 'onDamaged'])),
    events: async (runId) => readChecked(store, await findRun(store, runId)),
    follow(runId, given) {
      const { afterSeq = 0, signal } = known('follow', given, ['afterSeq', 'signal']);
      return follow(runtime, runId, afterSeq, signal);
    },
    async readLog(given) {
      const { cursor = null, limit = 1000 } = known('readLog', given, ['cursor', 'limit']);
      return readLog(store, cursor, limit);
    },
    output: async (runId) => store.blobs.getOutput((await findRun(store, runId)).stream),
    saveArtifacts: (runId, out) =>
      checkFolder(out).then(async () => saveArtifacts(store.blobs, await record(runId), out)),
    async *readArtifact(runId, path) {
      yield* readArtifact(store.blobs, await record(runId), path);
    },
    audit: () => audit(store),
    prune: async (given) => prune(runtime, known('prune', given, ['olderThanMs']).olderThanMs ?? Number.NaN),
    close: async (given) => close(runtime, known('close', given, ['graceMs']).graceMs ?? 0),
  };
  // The records are built from the backend's own resource names, so they have the names that the type promises.
  return controller as Controller<Name>;
}
