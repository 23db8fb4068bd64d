import { checkEnvelope } from '../events/envelope.js';
import type { Report } from '../events/report.js';
import type { TaskSpec } from './host.js';

/** The one phase of a session or a task function. */
export const INTERACTIVE_PHASE = 'task';

/** What an envelope is checked against. A supervisor keeps it beside the envelope, for whichever process reads that. */
export interface TaskPlan {
  readonly phases: readonly string[];
  readonly deadlineMs: number;
  readonly hasFinally?: boolean;
}

export function taskPlanOf({ phases, deadlineMs }: Pick<TaskSpec, 'phases' | 'deadlineMs'>): TaskPlan {
  const names = phases.length > 0 ? phases.map(({ name }) => name) : [INTERACTIVE_PHASE];
  return { phases: names, deadlineMs: Math.ceil(deadlineMs), hasFinally: phases.at(-1)?.always === true };
}

export function parseTaskPlan(text: string | undefined): TaskPlan | undefined {
  try {
    const plan: TaskPlan = JSON.parse(text ?? '');
    return plan.phases.every((name) => typeof name === 'string') && plan.deadlineMs > 0 ? plan : undefined;
  } catch {
    return undefined;
  }
}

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
