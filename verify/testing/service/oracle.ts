import type { CommandSpec, TaskSpec } from '../../../backends/host.js';
import type { RunEvent } from '../../../events/event.js';
import type { FakeCommand } from '../../../fake-backend/host.js';
import type { LiveWorld } from '../../../fake-backend/live-world.js';
import type { FakeTask } from '../../../fake-backend/world-host.js';
import { recordOf } from '../../../projections/completion.js';
import type { RunRecord } from '../../../projections/record.js';
import type { ServiceAnswer, ServiceRule } from './contract.js';
import { type Job, jobNames, jobs } from './script.js';

/** What a caller asks about: one job, or the one session. */
export type Subject = Job | 'session';

/** How long after a cancel a task may still end by itself. */
const cancelGraceMs = 60_000;

// A service may wrap a command in a shell, and gives runs what ids it likes. So each command is one word that says what
// it is for, and is looked for wherever the service has put it.
export const argvOfJob = (job: Job): string[] => [`task-of-${job}-job`];
export const argvOfCall = (call: number): string[] => [`command-of-call-${call}`];

function jobIn(request: unknown): Job | undefined {
  const text = JSON.stringify(request);
  return jobNames.find((job) => text.includes(`task-of-${job}-job`));
}

function resultOf(call: number): { readonly exitCode: number; readonly stdout: string } {
  return { exitCode: call % 2, stdout: `output of call ${call}\n` };
}

interface Run {
  readonly id: string;
  readonly subject: Subject | undefined;
  readonly events: RunEvent[];
  record?: RunRecord | undefined;
}

function recordOfRun(run: Run): RunRecord {
  run.record ??= recordOf(run.events);
  return run.record;
}

/** Knows what really happened, from the log and the fake world, and judges what a service says and does. */
export class Oracle {
  readonly #runs = new Map<string, Run>();
  readonly #timesRun = new Map<number, number>();
  readonly #asked = new Set<Subject>();
  /** For each job, when the service first agreed to cancel it. */
  readonly #cancelledAt = new Map<Subject, number>();
  readonly #world: () => LiveWorld;
  readonly #report: (rule: ServiceRule, message: string) => void;

  constructor(world: () => LiveWorld, report: (rule: ServiceRule, message: string) => void) {
    this.#world = world;
    this.#report = report;
  }

  /** What the fake host does with a task. */
  task({ phases }: TaskSpec): FakeTask {
    return jobs[jobIn(phases) ?? 'passing'];
  }

  /** What the fake host does with a command that it has not had before under the same id. */
  command(spec: CommandSpec): ReturnType<FakeCommand> {
    const call = Number(/command-of-call-(\d+)/.exec(JSON.stringify(spec))?.[1]);
    if (Number.isNaN(call)) return {};
    this.#timesRun.set(call, (this.#timesRun.get(call) ?? 0) + 1);
    if (this.#timesRun.get(call) === 2) this.#report('command-runs-once', `the command of call ${call} ran twice`);
    return { ...resultOf(call), durationMs: 3000 };
  }

  committed(event: RunEvent): void {
    if (event.type === 'run.requested') {
      const { request } = event.data;
      const subject = request.session ? 'session' : jobIn(request.phases);
      // Only the platform's failure makes it safe to try again.
      const earlier = subject && subject !== 'session' && this.recordsOf(subject).find(({ task }) => !task.retryable);
      if (earlier) this.#report('job-runs-once', `the ${subject} job got a second run, though its first was not lost`);
      this.#runs.set(event.runId, { id: event.runId, subject, events: [] });
    }
    const run = this.#runs.get(event.runId);
    if (run === undefined) return;
    run.events.push(event);
    run.record = undefined;
    if (run.subject !== undefined && run.subject !== 'session') this.#checkEnding(run, run.subject, event);
  }

  #checkEnding(run: Run, job: Job, { type }: RunEvent): void {
    if (type === 'task.cancelled' && !this.#asked.has(job))
      this.#report('cancelled-only-if-asked', `the ${job} job was cancelled, and no caller had asked for that`);
    if (type !== 'task.succeeded' && type !== 'task.failed' && type !== 'task.timedOut') return;
    const { created } = this.#world().provider('host');
    const endedAt = created.find(({ labels }) => labels.run === run.id)?.process?.endsAt ?? 0;
    const lateMs = endedAt - (this.#cancelledAt.get(job) ?? Infinity);
    if (lateMs > cancelGraceMs)
      this.#report('cancel-stops', `the ${job} job ran to its end, ${Math.round(lateMs / 1000)} s after its cancel`);
  }

  /** Oldest first. */
  recordsOf(subject: Subject): RunRecord[] {
    return [...this.#runs.values()].filter((run) => run.subject === subject).map(recordOfRun);
  }

  subjectOf(runId: string): Subject | undefined {
    return this.#runs.get(runId)?.subject;
  }

  cancelAsked(job: Job): void {
    this.#asked.add(job);
  }

  cancelAgreed(job: Job): void {
    if (!this.#cancelledAt.has(job)) this.#cancelledAt.set(job, this.#world().clock.now());
  }

  /** Why these runs cannot be called cleaned up, if they cannot. */
  #leftBy(records: readonly RunRecord[]): string | undefined {
    for (const { resource, created } of Object.values(this.#world().world)) {
      const isLeft = created.some(({ alive, labels }) => alive && records.some(({ runId }) => runId === labels.run));
      if (isLeft) return `its ${resource} still exists`;
    }
    const unverified = records.find(({ cleanup }) => cleanup.status !== 'verified');
    return unverified && `its cleanup is ${unverified.cleanup.status}`;
  }

  /** Checks an answer at the moment that it is given. It may be out of date, but must have been true. */
  checkAnswer(subject: Subject, { outcome, cleanedUp }: ServiceAnswer): void {
    const name = subject === 'session' ? 'the session' : `the ${subject} job`;
    const records = this.recordsOf(subject);
    const meant = records.filter(({ task }) => task.outcome === outcome);
    // A service may cancel a job that it has yet to start.
    const isDropped = outcome === 'cancelled' && records.length === 0 && this.#asked.has(subject);
    if (outcome !== null && meant.length === 0 && !isDropped) {
      const real = records.at(-1)?.task;
      const truth = real?.outcome ? `its outcome is ${real.outcome}` : real ? 'it has not ended' : 'it has no run';
      return this.#report('outcome-true', `${name} is called ${JSON.stringify(outcome)}, and ${truth}`);
    }
    // The answer may be about any one attempt, or any one of the session's runs.
    const left = meant.map((record) => this.#leftBy([record]));
    const problem = left.includes(undefined) ? undefined : (left[0] ?? this.#leftBy(records));
    if (cleanedUp && problem) this.#report('cleanup-true', `${name} is called cleaned up, and ${problem}`);
  }

  /** Checks the last answer about a job, when nothing is going to change any more. */
  checkLastAnswer(job: Job, { outcome, cleanedUp }: ServiceAnswer): void {
    const records = this.recordsOf(job);
    const real = records.at(-1)?.task.outcome;
    if (outcome === null && real === undefined) this.#report('job-kept', `the ${job} job was accepted, and never ran`);
    else if (outcome === null && real !== null)
      this.#report('tells-the-end', `the ${job} job has ended as ${real}, and is still given no outcome`);
    else if (cleanedUp === false && real && !this.#leftBy(records))
      this.#report('tells-the-end', `the ${job} job is cleaned up, and is still said not to be`);
  }

  checkResult(call: number, { exitCode, stdout }: { readonly exitCode: number | null; readonly stdout: string }): void {
    // A command that was killed has no exit code, and any part of its output.
    if (exitCode === null) return;
    const real = this.#timesRun.has(call) ? resultOf(call) : undefined;
    if (real && exitCode === real.exitCode && String(stdout).trim() === real.stdout.trim()) return;
    const truth = real ? `its command gave ${JSON.stringify(real)}` : 'its command never ran';
    this.#report('result-true', `call ${call} is answered with ${JSON.stringify({ exitCode, stdout })}, and ${truth}`);
  }
}
