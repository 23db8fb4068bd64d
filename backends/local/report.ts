import { constants } from 'node:os';
import { checkEnvelope, MAX_ENVELOPE_BYTES } from '../../events/envelope.js';
import type { Report } from '../../events/report.js';
import { controlFiles, readClaim, readSmallFile, type TaskPlan } from '../supervisor/control.js';
import { isAlive } from '../supervisor/processes.js';

const MAX_PLAN_BYTES = 2 ** 20;

/** What the control folder shows of the task. An envelope counts only once its supervisor has gone. */
export function readReport(controlDir: string): Report {
  const claim = readClaim(controlDir);
  if (claim === undefined || claim === 'stop') return { state: 'not-started' };
  if (isAlive(claim)) return { state: 'running' };
  const plan = readPlan(controlDir);
  const text = readSmallFile(controlFiles(controlDir).envelope, MAX_ENVELOPE_BYTES + 1);
  if (!plan || text === undefined) return { state: 'invalid', detail: 'The supervisor died and left no report.' };
  const checked = checkEnvelope(text, { ...plan, phases: plan.phases.length });
  if ('problem' in checked) return { state: 'invalid', detail: `The report is not valid: ${checked.problem}.` };
  const { status, exitCode, signal, totalMs, phase, failedPhase, phaseMs, changedAssets, containment } =
    checked.envelope;
  const began = (index: number): boolean => index <= (failedPhase ?? phase) || index === phase;
  return {
    state: 'ended',
    result: {
      exitCode,
      signal: signalName(signal),
      durationMs: totalMs,
      timedOut: status === 'timeout',
      integrityFailed: changedAssets > 0,
      phases: plan.phases.flatMap((name, index) => (began(index) ? { name, durationMs: phaseMs[index] ?? 0 } : [])),
      ...(failedPhase !== undefined && { failedPhase: plan.phases[failedPhase] }),
      containment,
    },
  };
}

export function readPlan(controlDir: string): TaskPlan | undefined {
  const text = readSmallFile(controlFiles(controlDir).plan, MAX_PLAN_BYTES);
  try {
    const plan: TaskPlan = JSON.parse(text ?? '');
    return plan.phases.every((name) => typeof name === 'string') && plan.deadlineMs > 0 ? plan : undefined;
  } catch {
    return undefined;
  }
}

export function signalName(signal: number | null): string | null {
  if (signal === null) return null;
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}`;
}
