import { constants } from 'node:os';
import { MAX_ENVELOPE_BYTES } from '../../events/envelope.js';
import type { Report } from '../../events/report.js';
import { parseTaskPlan, reportOfEnvelope } from '../envelope-report.js';
import type { LocalPlan } from '../supervisor/control.js';
import { controlFiles, readClaim, readSmallFile } from '../supervisor/control.js';
import { isAlive } from '../supervisor/processes.js';

const MAX_PLAN_BYTES = 2 ** 20;

/** What the control folder shows of the task. An envelope counts only once its supervisor has gone. */
export function readReport(controlDir: string): Report {
  const claim = readClaim(controlDir);
  if (claim === undefined || claim === 'stop') return { state: 'not-started' };
  if (isAlive(claim)) return { state: 'running' };
  const text = readSmallFile(controlFiles(controlDir).envelope, MAX_ENVELOPE_BYTES + 1);
  return reportOfEnvelope(readPlan(controlDir), text, (signal) => signalName(signal) ?? '');
}

export function readPlan(controlDir: string): LocalPlan | undefined {
  return parseTaskPlan(readSmallFile(controlFiles(controlDir).plan, MAX_PLAN_BYTES)) as LocalPlan | undefined;
}

export function signalName(signal: number | null): string | null {
  if (signal === null) return null;
  return Object.entries(constants.signals).find(([, number]) => number === signal)?.[0] ?? `SIG${signal}`;
}
