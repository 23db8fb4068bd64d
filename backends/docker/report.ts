import { createHmac } from 'node:crypto';
import type { ProcessResult, Report } from '../../events/report.js';
import { INTERACTIVE_PHASE } from '../envelope-report.js';
import { endingOf } from '../kit/status.js';
import type { CallContext } from '../provider.js';
import { readText, statPath, writeArchive } from './archive.js';
import { awaitEnd, type Container, lifecycleOf, needContainer, type Target } from './container.js';
import { EngineError } from './engine.js';
import { digestAssets } from './handshake.js';
import { readHistory, type TaskInfo } from './history.js';
import { MARKS_EXIT_LABEL, SIGNING_KEY_LABEL } from './labels.js';
import { exitMark, KILLED_STATUS, PHASES_FILE } from './supervisor.js';

const FINISH = '.closeout-finish';
const MAX_NOTE_BYTES = 2 ** 16;
/** What Docker writes, with the present time, for a container that it finds gone when it starts. */
const VANISHED_STATUS = 255;

/** What the supervisor noted of the phases. */
interface Journal {
  /** When each phase that ran began. Empty if that is not known. */
  readonly begins: readonly number[];
  /** The status of the phase that failed in time, if `finally` began after it. */
  readonly failure?: number;
}

/**
 * Judges the task by what the engine keeps: the start of the log, and process 1's exit status and time. The files
 * that the task could forge say only which phase it was in, whether one had failed before `finally` began, and whether
 * a failing status is its own. So it can pass one kind of failure off as another, but never as a success.
 */
export async function reportOf(target: Target, count: CallContext['count']): Promise<Report> {
  const container = await needContainer(target);
  const { Status, StartedAt, FinishedAt, ExitCode, OOMKilled } = container.State;
  const { start } = await readHistory(target);
  if (!start) return { state: 'not-started' };
  // The task can start between the read of the state and the read of the log, but not in a container that had yet to
  // boot.
  if (lifecycleOf(Status) === 'created' || StartedAt !== start.startedAt) {
    return { state: 'invalid', detail: 'The container was reset or started again, so its exit status is lost.' };
  }
  if (lifecycleOf(Status) === 'alive') return { state: 'running' };
  if (ExitCode < 0 || Date.parse(FinishedAt) <= 0) {
    return { state: 'invalid', detail: 'The engine has lost the exit status of the container.' };
  }

  const { begins, failure } = await journalOf(target, start, ExitCode);
  const elapsedMs = Math.max(0, Math.round(Date.parse(FinishedAt) - start.atMs));
  const isOverdue = elapsedMs > start.deadlineMs;
  const durationMs = Math.min(elapsedMs, Math.ceil(start.deadlineMs));
  const planned = start.phases.length > 0 ? start.phases : [INTERACTIVE_PHASE];
  const names = failure ? [...planned.slice(0, begins.length - 1), ...planned.slice(-1)] : planned;
  // After a failure, the deadline cuts off only the `finally` phase.
  const timedOut = isOverdue && !failure;
  const finish = start.phases.length === 0 && !timedOut ? await finishOf(target, container) : undefined;
  if (finish === undefined && (await wasCutOff(target, container, isOverdue))) {
    const detail = `the engine was restarted, or the container was killed from outside (status ${ExitCode})`;
    return { state: 'invalid', detail, lost: true };
  }
  const found = await digestAssets(target, Object.keys(start.assets), count);
  const result: ProcessResult = {
    ...(start.phases.length > 0 ? endingOf(failure ?? ExitCode) : (finish ?? { exitCode: null, signal: 'SIGKILL' })),
    durationMs,
    timedOut,
    outOfMemory: OOMKilled,
    integrityFailed: Object.entries(start.assets).some(([path, digest]) => found[path] !== digest),
    phases: phasesOf(names, begins, durationMs),
    ...(failure && { failedPhase: names.at(-2) }),
    containment: 'complete',
  };
  return { state: 'ended', result };
}

/** Like `reportOf`, but for a running task it first waits: `waitMs` at most, or else to the end. */
export async function awaitReport(target: Target, count: CallContext['count'], waitMs?: number): Promise<Report> {
  for (;;) {
    const report = await reportOf(target, count);
    if (report.state !== 'running' || waitMs === 0) return report;
    await awaitEnd(target, waitMs);
    if (waitMs !== undefined) return reportOf(target, count);
  }
}

/** Leaves an interactive task's exit code in the container, signed with a key that the task cannot see, unless it has one. */
export async function writeFinish(target: Target, container: Container, exitCode: number): Promise<void> {
  if (await finishOf(target, container)) return;
  await writeArchive(target, '/', [{ header: { name: FINISH }, body: Buffer.from(signed(container, exitCode)) }]);
}

function signed(container: Container, exitCode: number): string {
  const key = container.Config.Labels?.[SIGNING_KEY_LABEL];
  if (!key) throw new Error(`Container ${container.Id} has no ${SIGNING_KEY_LABEL} label.`);
  return `${exitCode} ${createHmac('sha256', key).update(String(exitCode)).digest('hex')}`;
}

/** Only `finish` ends an interactive task with an exit code, whatever process 1 was made to say. */
async function finishOf(target: Target, container: Container): Promise<{ exitCode: number; signal: null } | undefined> {
  const note = await readSmallFile(target, `/${FINISH}`);
  const exitCode = Number.parseInt(note, 10);
  return note === signed(container, exitCode) ? { exitCode, signal: null } : undefined;
}

/** Whether the status comes from an engine that went down, and not from the task, its limits or a stop. */
async function wasCutOff(target: Target, { Config, State }: Container, isOverdue: boolean): Promise<boolean> {
  const isUnexplainedKill = State.ExitCode === KILLED_STATUS && !isOverdue && !State.OOMKilled;
  if (!Config.Labels?.[MARKS_EXIT_LABEL] || !(isUnexplainedKill || State.ExitCode === VANISHED_STATUS)) return false;
  return (await statPath(target, exitMark(State.ExitCode))) === null;
}

async function journalOf(
  target: Target,
  { phases, hasFinally, deadlineMs }: TaskInfo,
  status: number,
): Promise<Journal> {
  if (phases.length <= 1) return { begins: [0] };
  const text = await readSmallFile(target, PHASES_FILE);
  const [, times, failed] = /^(\d+(?: \d+)*)(?: failed ([1-9]\d{0,2}))?$/.exec(text.trim()) ?? [];
  const begins = times?.split(' ').map((word, index) => (index === 0 ? 0 : Number(word))) ?? [];
  if (begins.length > phases.length) return { begins: [] };
  if (!hasFinally || failed === undefined || status === 0 || begins.length < 2) return { begins };
  // The supervisor's timer is a little late, so `finally` can follow a phase that has overrun.
  return Math.max(...begins) < deadlineMs ? { begins, failure: Number(failed) } : { begins: begins.slice(0, -1) };
}

function phasesOf(names: readonly string[], begins: readonly number[], totalMs: number): ProcessResult['phases'] {
  const beginOf = (index: number): number => Math.min(begins[index] ?? totalMs, totalMs);
  const phases = names
    .slice(0, begins.length)
    .map((name, index) => ({ name, durationMs: beginOf(index + 1) - beginOf(index) }));
  return phases.length > 0 && phases.every(({ durationMs }) => durationMs >= 0) ? phases : undefined;
}

/** The text of a small file, or nothing if the task has put anything else there. */
async function readSmallFile(target: Target, path: string): Promise<string> {
  const stat = await statPath(target, path).catch((error: unknown) => {
    // A loop of symlinks is an error to the engine, and must not cost the report.
    if (path === PHASES_FILE && error instanceof EngineError) return null;
    throw error;
  });
  return stat?.kind === 'file' && stat.size <= MAX_NOTE_BYTES ? readText(target, path, MAX_NOTE_BYTES) : '';
}
