import { checkEnvelope, type Envelope } from '../../events/envelope.js';
import type { Report } from '../../events/report.js';
import type { TaskSpec } from '../host.js';
import { type Exit, TERMINATED } from './status.js';

/** The one phase of a session or a task function. */
const INTERACTIVE_PHASE = 'task';

/** What an envelope is checked against. A supervisor keeps it beside the envelope, for whichever process reads that. */
export interface TaskPlan {
  readonly phases: readonly string[];
  readonly deadlineMs: number;
  readonly hasFinally?: boolean;
}

export function taskPlanOf({ phases, deadlineMs }: Pick<TaskSpec, 'phases' | 'deadlineMs'>): TaskPlan {
  return planOf({ phases: phases.map(({ name }) => name), deadlineMs, hasFinally: phases.at(-1)?.always === true });
}

/** The same from the names of the phases, of which a session has none. */
export function planOf({ phases, deadlineMs, hasFinally }: TaskPlan): TaskPlan {
  return { phases: phases.length > 0 ? phases : [INTERACTIVE_PHASE], deadlineMs: Math.ceil(deadlineMs), hasFinally };
}

export function parseTaskPlan(text: string | undefined): TaskPlan | undefined {
  try {
    const plan: TaskPlan = JSON.parse(text ?? '');
    return plan.phases.every((name) => typeof name === 'string') && plan.deadlineMs > 0 ? plan : undefined;
  } catch {
    return undefined;
  }
}

/** When a task's phases began, in milliseconds after its start. */
export interface Journal {
  /** One entry for each phase up to the first that failed. */
  readonly begins: readonly number[];
  /** Only if the `finally` phase began after a failed one: how that one ended, and when `finally` began. */
  readonly afterFailure?: { readonly exit: Exit; readonly atMs: number };
}

/** Why a task ended. `finished` means by itself. */
export type Cause = 'finished' | 'deadline' | 'stopped' | 'setup-failed' | 'bad-runner-report';

/** What is known of a task once its last process has gone. `exit` is that of the last phase that ran. */
export interface Ending extends Pick<Envelope, 'totalMs' | 'changedAssets' | 'survivors' | 'containment'> {
  readonly cause: Cause;
  readonly exit: Exit;
}

/** The envelope of a task that ended so. The kit's `co_envelope` says the same in shell, and a test compares the two. */
export function envelopeOf(plan: TaskPlan, { begins, afterFailure }: Journal, ending: Ending): Envelope {
  const { totalMs, changedAssets, survivors, containment } = ending;
  // Setup is charged to the first phase, and nothing to a phase that is passed over.
  const starts = [0, ...begins.slice(1)];
  const failedPhase = afterFailure && starts.length - 1;
  while (afterFailure && starts.length < plan.phases.length) starts.push(afterFailure.atMs);
  const startOf = (index: number): number => Math.min(starts[index] ?? totalMs, totalMs);
  const phaseMs = plan.phases.map((_, index) => startOf(index + 1) - startOf(index));

  // After a failure, the deadline or a stop cuts off only the `finally` phase.
  const cause = afterFailure && ['deadline', 'stopped'].includes(ending.cause) ? 'finished' : ending.cause;
  // A task that answers a stop with exit 0 has still not done its work.
  const exit = afterFailure?.exit ?? (cause === 'stopped' && ending.exit.signal === null ? TERMINATED : ending.exit);
  const times = { phase: starts.length - 1, failedPhase, totalMs, phaseMs };
  return {
    version: 1,
    ...statusOf(cause, exit, changedAssets),
    ...exit,
    ...times,
    changedAssets,
    survivors,
    containment,
  };
}

function statusOf(cause: Cause, exit: Exit, changedAssets: number): Pick<Envelope, 'status' | 'reason'> {
  if (cause === 'setup-failed' || cause === 'bad-runner-report') return { status: 'error', reason: cause };
  if (cause === 'deadline') return { status: 'timeout', reason: cause };
  if (changedAssets > 0) return { status: 'integrity', reason: 'asset-changed' };
  if (cause === 'stopped') return { status: 'failed', reason: cause };
  if (exit.signal !== null) return { status: 'failed', reason: 'signal' };
  return exit.exitCode === 0 ? { status: 'ok', reason: 'none' } : { status: 'failed', reason: 'exit-code' };
}

export const LOST: Report = { state: 'invalid', detail: 'The sandbox has lost the task that it had started.' };

/** The report of a task whose supervisor has gone. `signalName` knows the numbers of the host's system. */
export function reportOfEnvelope(
  plan: TaskPlan | undefined,
  text: string | undefined,
  signalName: (signal: number) => string,
): Report {
  if (!plan || !text) return { state: 'invalid', detail: 'The supervisor died and left no report.' };
  const checked = checkEnvelope(text, { ...plan, phases: plan.phases.length });
  if ('problem' in checked) return { state: 'invalid', detail: `The report is not valid: ${checked.problem}.` };
  const { status, exitCode, signal, totalMs, phase, failedPhase, phaseMs, changedAssets, containment } =
    checked.envelope;
  const began = (index: number): boolean => index <= (failedPhase ?? phase) || index === phase;
  return {
    state: 'ended',
    result: {
      exitCode,
      signal: signal === null ? null : signalName(signal),
      durationMs: totalMs,
      timedOut: status === 'timeout',
      integrityFailed: changedAssets > 0,
      phases: plan.phases.flatMap((name, index) => (began(index) ? { name, durationMs: phaseMs[index] ?? 0 } : [])),
      ...(failedPhase !== undefined && { failedPhase: plan.phases[failedPhase] }),
      containment,
    },
  };
}
