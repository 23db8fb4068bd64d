import { type Envelope, encodeEnvelope } from '../../events/envelope.js';
import { messageOf } from '../../util/message-of.js';
import { type TaskPlan, taskPlanOf } from '../envelope-report.js';
import { maskText } from '../mask.js';
import { digestAssets } from './assets.js';
import { Commands } from './commands.js';
import { controlFiles, type LocalPlan, publish } from './control.js';
import type { Assignment, Exit } from './messages.js';
import { Pipes } from './pipes.js';
import { Runner } from './runner.js';
import { removeSecretFiles, setUp } from './setup.js';
import { Spool } from './spool.js';
import { type Cause, Timeline } from './timeline.js';
import { cutOff, GRACE_MS, stopTree, TERMINATED } from './tree.js';

/**
 * The time from SIGTERM to SIGKILL for processes that a finished task has left running. It is shorter than the task's
 * own.
 */
const LEFTOVER_GRACE_MS = 300;
/** With the first, the task's output keeps this many of its latest segments. */
const TAIL_SEGMENTS = 8;

/** Runs one task whose claim this process holds, from setup to the envelope. */
export class Supervisor {
  readonly timeline: Timeline;
  readonly commands: Commands;
  readonly #assignment: Assignment;
  readonly #plan: TaskPlan;
  readonly #spool: Spool;
  readonly #pipes: Pipes;
  readonly #runner: Runner;
  #exit = TERMINATED;
  /** The index of the phase that the runner was last told to begin. */
  #phase = 0;
  /** The index of the first phase that failed in time. Its exit stays the task's, whatever follows. */
  #failedPhase: number | undefined;

  constructor(assignment: Assignment) {
    this.timeline = new Timeline(assignment.deadlineMs);
    this.#assignment = assignment;
    this.#plan = taskPlanOf(assignment);
    const files = controlFiles(assignment.controlDir);
    this.#spool = new Spool(files.output, TAIL_SEGMENTS, files.reader);
    this.#pipes = new Pipes(assignment, this.#spool);
    this.#runner = new Runner(assignment, {
      onPhase: () => this.timeline.beginPhase(this.#phase),
      onBroken: () => this.timeline.end('bad-runner-report'),
      onStderr: (bytes) => this.#spool.write('stderr', bytes),
    });
    this.commands = new Commands(assignment.controlDir, {
      timeline: this.timeline,
      pipes: this.#pipes,
      runner: this.#runner,
      fail: (error) => this.fail(error),
    });
  }

  start(): void {
    const { runId, controlDir, phases } = this.#assignment;
    try {
      const plan: LocalPlan = { ...this.#plan, runId, runner: this.#runner.id };
      publish(controlFiles(controlDir).plan, JSON.stringify(plan), { durable: false });
      setUp(this.#assignment);
    } catch (error) {
      this.fail(error, 'setup-failed');
    }
    if (phases.length === 0) this.#runner.nextPhase();
    else this.#runPhases().catch((error: unknown) => this.fail(error));
  }

  /** Ends the task because the supervisor itself is in trouble, and says why in the output. */
  fail(error: unknown, cause: Cause = 'bad-runner-report'): void {
    const text = maskText(`closeout: the supervisor failed: ${messageOf(error)}\n`, this.#assignment.masked);
    this.#spool.write('stderr', Buffer.from(text));
    this.timeline.end(cause);
  }

  finish(exit: Exit): void {
    if (this.timeline.isOver()) return;
    this.#exit = exit;
    this.timeline.end('finished');
  }

  /** Waits for the end, stops whatever still runs, and writes the envelope. */
  async conclude(containment: Envelope['containment']): Promise<void> {
    const ending = await this.timeline.ended;
    await stopTree(() => this.#runner.taskProcesses(), ending === 'finished' ? LEFTOVER_GRACE_MS : GRACE_MS);
    // After a failure, the deadline or a stop cuts off only the `finally` phase.
    const cause =
      this.#failedPhase !== undefined && (ending === 'deadline' || ending === 'stopped') ? 'finished' : ending;
    const runnerStatus = await this.#runner.end();
    const survivors = await stopTree(() => this.#runner.allProcesses(), 0);
    await this.commands.settled();
    this.#pipes.close();
    removeSecretFiles(this.#assignment);
    // Only now is nothing left that could change an asset after its check.
    const changedAssets = Math.max(await countChanged(this.#assignment.assets), Number(runnerStatus === 'integrity'));
    const isTrusted = cause === 'setup-failed' || runnerStatus === 'ok' || runnerStatus === 'integrity';
    const exit = cause === 'stopped' ? cutOff(this.#exit) : this.#exit;
    const status = statusOf(isTrusted ? cause : 'bad-runner-report', exit, changedAssets);
    const times = this.timeline.times(this.#plan.phases.length);
    const failedPhase = this.#failedPhase === times.phase ? undefined : this.#failedPhase;
    const envelope: Envelope = {
      version: 1,
      ...status,
      ...exit,
      ...times,
      failedPhase,
      changedAssets,
      survivors,
      containment,
    };
    publish(controlFiles(this.#assignment.controlDir).envelope, encodeEnvelope(envelope), { durable: true });
  }

  async #runPhases(): Promise<void> {
    for (const [index, { argv, always }] of this.#assignment.phases.entries()) {
      if (this.timeline.isOver()) return;
      if (this.#failedPhase !== undefined && !always) continue;
      this.#phase = index;
      this.#runner.nextPhase();
      const pipes = this.#pipes.open();
      const exit = await this.#runner.run({ argv }, pipes.names);
      pipes.settle();
      if (this.#failedPhase !== undefined) break;
      this.#exit = exit;
      if (exit.exitCode !== 0 && !this.timeline.isOver()) this.#failedPhase = index;
    }
    this.finish(this.#exit);
  }
}

function statusOf(cause: Cause, exit: Exit, changedAssets: number): Pick<Envelope, 'status' | 'reason'> {
  if (cause === 'setup-failed' || cause === 'bad-runner-report') return { status: 'error', reason: cause };
  if (cause === 'deadline') return { status: 'timeout', reason: cause };
  if (changedAssets > 0) return { status: 'integrity', reason: 'asset-changed' };
  if (cause === 'stopped') return { status: 'failed', reason: cause };
  if (exit.signal !== null) return { status: 'failed', reason: 'signal' };
  return exit.exitCode === 0 ? { status: 'ok', reason: 'none' } : { status: 'failed', reason: 'exit-code' };
}

async function countChanged(pinned: Readonly<Record<string, string>>): Promise<number> {
  const paths = Object.keys(pinned);
  if (paths.length === 0) return 0;
  const found = await digestAssets(paths);
  return paths.filter((path) => found[path] !== pinned[path]).length;
}
