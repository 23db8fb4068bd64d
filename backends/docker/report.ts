import { createHmac } from 'node:crypto';
import { encodeEnvelope } from '../../events/envelope.js';
import type { ProcessResult, Report } from '../../events/report.js';
import {
  type Ending,
  envelopeOf,
  type Journal,
  planOf,
  reportOfEnvelope,
  type TaskPlan,
} from '../protocol/envelope.js';
import { type Exit, exitOfStatus, KILLED, linuxSignalName } from '../protocol/status.js';
import type { CallContext } from '../provider.js';
import { readText, statPath, writeArchive } from './archive.js';
import { awaitEnd, type Container, HalfRemoved, lifecycleOf, needContainer, type Target } from './container.js';
import { digestAssets } from './handshake.js';
import { readHistory } from './history.js';
import { MARKS_EXIT_LABEL, SIGNING_KEY_LABEL } from './labels.js';
import { exitMark, KILLED_STATUS, PHASES_FILE } from './supervisor.js';

const FINISH = '.closeout-finish';
const MAX_NOTE_BYTES = 2 ** 16;
/** What Docker writes, with the present time, for a container that it finds gone when it starts. */
const VANISHED_STATUS = 255;

/**
 * Judges the task by what the engine keeps: the start of the log, and process 1's exit status and time. The files
 * that the task could forge say only which phase it was in, whether one had failed before `finally` began, and whether
 * a failing status is its own. So it can pass one kind of failure off as another, but never as a success.
 */
export async function reportOf(target: Target, count: CallContext['count']): Promise<Report> {
  const container = await needContainer(target).catch((error: unknown) => {
    if (!(error instanceof HalfRemoved)) throw error;
  });
  if (!container) return { state: 'invalid', detail: 'the container was half removed from outside', lost: true };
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

  const plan = planOf(start);
  const totalMs = Math.min(Math.max(0, Math.round(Date.parse(FinishedAt) - start.atMs)), plan.deadlineMs);
  const isOverdue = totalMs === plan.deadlineMs;
  const isInteractive = start.phases.length === 0;
  const finish = isInteractive && !isOverdue ? await finishOf(target, container) : undefined;
  if (finish === undefined && (await wasCutOff(target, container, isOverdue))) {
    const detail = `the engine was restarted, or the container was killed from outside (status ${ExitCode})`;
    return { state: 'invalid', detail, lost: true };
  }
  const found = await digestAssets(target, Object.keys(start.assets), count);
  const ending: Ending = {
    cause: isOverdue ? 'deadline' : 'finished',
    exit: isInteractive ? (finish ?? KILLED) : exitOfStatus(ExitCode),
    totalMs,
    changedAssets: Object.entries(start.assets).filter(([path, digest]) => found[path] !== digest).length,
    survivors: 0,
    containment: 'complete',
  };

  /** Process 1 may have been killed, so its envelope is made here. It is then checked as any other is. */
  function judge(journal: Journal, more?: Partial<ProcessResult>): Report {
    const envelope = envelopeOf(plan, journal, ending);
    const report = reportOfEnvelope(plan, encodeEnvelope(envelope), linuxSignalName);
    if (report.state !== 'ended') return report;
    const exitCode = envelope.signal === null || isInteractive ? envelope.exitCode : 128 + envelope.signal;
    return { state: 'ended', result: { ...report.result, exitCode, outOfMemory: OOMKilled, ...more } };
  }
  const journal = await journalOf(target, plan, ExitCode);
  const report = journal && judge(journal);
  // A journal that the task has spoilt costs only the times of the phases.
  return report?.state === 'ended' ? report : judge({ begins: plan.phases.map(() => 0) }, { phases: undefined });
}

/** Like `reportOf`, but for a running task it first waits, for `waitMs` at most. */
export async function awaitReport(target: Target, count: CallContext['count'], waitMs: number): Promise<Report> {
  for (;;) {
    const report = await reportOf(target, count);
    if (report.state !== 'running' || waitMs === 0) return report;
    await awaitEnd(target, waitMs);
    if (Number.isFinite(waitMs)) return reportOf(target, count);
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
async function finishOf(target: Target, container: Container): Promise<Exit | undefined> {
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
  { phases, deadlineMs }: TaskPlan,
  status: number,
): Promise<Journal | undefined> {
  if (phases.length === 1) return { begins: [0] };
  const text = await readSmallFile(target, PHASES_FILE);
  const [, times, failed, atMs] = /^(\d+(?: \d+)*)(?: failed ([1-9]\d{0,2}) (\d+))?$/.exec(text.trim()) ?? [];
  if (times === undefined) return undefined;
  // The supervisor's timer is a little late, so a phase can follow one that has overrun.
  const isInTime = (ms: number): boolean => ms < deadlineMs;
  const begins = times.split(' ').map(Number).filter(isInTime);
  if (failed === undefined || status === 0 || !isInTime(Number(atMs))) return { begins };
  return { begins, afterFailure: { exit: exitOfStatus(Number(failed)), atMs: Number(atMs) } };
}

/** The text of a small file, or nothing if the task has put anything else there. */
async function readSmallFile(target: Target, path: string): Promise<string> {
  const stat = await statPath(target, path);
  return stat?.kind === 'file' && stat.size <= MAX_NOTE_BYTES ? readText(target, path, MAX_NOTE_BYTES) : '';
}
