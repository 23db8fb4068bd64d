import { type Envelope, encodeEnvelope } from '../../events/envelope.js';
import { messageOf } from '../../util/message-of.js';
import { maskText } from '../mask.js';
import { type Cause, envelopeOf, type TaskPlan, taskPlanOf } from '../protocol/envelope.js';
import { type Exit, TERMINATED } from '../protocol/status.js';
import { digestAssets } from './assets.js';
import { Commands } from './commands.js';
import { claimText, controlFiles, type LocalPlan, publish } from './control-folder.js';
import { writeFrames } from './frames.js';
import type { Assignment } from './messages.js';
import { Pipes } from './pipes.js';
import type { ProcessId } from './processes.js';
import { Runner } from './runner.js';
import { removeSecretFiles, setUp } from './setup.js';
import { Spool } from './spool.js';
import { Timeline } from './timeline.js';
import { GRACE_MS, stopTree } from './tree.js';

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
  /** How the first phase that failed has ended. */
  #failure: Exit | undefined;

  constructor(assignment: Assignment, self: ProcessId) {
    this.timeline = new Timeline(assignment.deadlineMs);
    this.#assignment = assignment;
    this.#plan = taskPlanOf(assignment);
    const files = controlFiles(assignment.controlDir);
    this.#spool = new Spool(files.output, TAIL_SEGMENTS, files.reader);
    this.#pipes = new Pipes(assignment, this.#spool);
    this.#runner = new Runner(assignment, {
      onPhase: () => this.timeline.beginPhase(this.#failure),
      onBroken: () => this.timeline.end('bad-runner-report'),
      onStderr: (bytes) => writeFrames(this.#spool, 'stderr', bytes),
    });
    this.commands = new Commands(assignment.controlDir, {
      claim: claimText(self),
      timeline: this.timeline,
      pipes: this.#pipes,
      runner: this.#runner,
      fail: (error) => this.fail(error),
    });
  }

  start(): void {
    const { controlDir, phases } = this.#assignment;
    try {
      const plan: LocalPlan = { ...this.#plan, takesCommands: phases.length === 0, runner: this.#runner.id };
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
    writeFrames(this.#spool, 'stderr', Buffer.from(text));
    this.timeline.end(cause);
  }

  finish(exit: Exit): void {
    if (this.timeline.isOver()) return;
    this.#exit = exit;
    this.timeline.end('finished');
  }

  /** Waits for the end, stops whatever still runs, and writes the envelope. */
  async conclude(containment: Envelope['containment']): Promise<void> {
    const cause = await this.timeline.ended;
    await stopTree(() => this.#runner.taskProcesses(), cause === 'finished' ? LEFTOVER_GRACE_MS : GRACE_MS);
    const runnerStatus = await this.#runner.end();
    const survivors = await stopTree(() => this.#runner.allProcesses(), 0);
    await this.commands.settled();
    this.#pipes.close();
    removeSecretFiles(this.#assignment);
    // Only now is nothing left that could change an asset after its check.
    const changedAssets = Math.max(await countChanged(this.#assignment.assets), Number(runnerStatus === 'integrity'));
    const isTrusted = cause === 'setup-failed' || runnerStatus === 'ok' || runnerStatus === 'integrity';
    const envelope = envelopeOf(this.#plan, this.timeline.journal, {
      cause: isTrusted ? cause : 'bad-runner-report',
      exit: this.#exit,
      totalMs: this.timeline.totalMs,
      changedAssets,
      survivors,
      containment,
    });
    publish(controlFiles(this.#assignment.controlDir).envelope, encodeEnvelope(envelope), { durable: true });
  }

  async #runPhases(): Promise<void> {
    for (const { argv, always } of this.#assignment.phases) {
      if (this.timeline.isOver()) return;
      if (this.#failure && !always) continue;
      this.#runner.nextPhase();
      const pipes = this.#pipes.open();
      this.#exit = await this.#runner.run({ argv }, pipes.names);
      pipes.settle();
      if (this.#exit.exitCode !== 0) this.#failure ??= this.#exit;
    }
    this.finish(this.#exit);
  }
}

async function countChanged(pinned: Readonly<Record<string, string>>): Promise<number> {
  const paths = Object.keys(pinned);
  if (paths.length === 0) return 0;
  const found = await digestAssets(paths);
  return paths.filter((path) => found[path] !== pinned[path]).length;
}
