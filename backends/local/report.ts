import { MAX_ENVELOPE_BYTES } from '../../events/envelope.js';
import type { Report } from '../../events/report.js';
import { parseTaskPlan, reportOfEnvelope } from '../protocol/envelope.js';
import { controlFiles, type LocalPlan, readClaim, readPart } from '../supervisor/control-folder.js';
import { isAlive, signalName } from '../supervisor/processes.js';
import { waitFor } from './wait.js';

const MAX_PLAN_BYTES = 2 ** 20;

/** What the control folder shows of the task. An envelope counts only once its supervisor has gone. */
export function readReport(controlDir: string): Report {
  const claim = readClaim(controlDir);
  if (claim === undefined || claim === 'stop') return { state: 'not-started' };
  if (isAlive(claim)) return { state: 'running' };
  const envelope = readPart(controlFiles(controlDir).envelope, 0, MAX_ENVELOPE_BYTES + 1);
  return reportOfEnvelope(readPlan(controlDir), `${envelope}`, signalName);
}

/** The report, after waiting up to `waitMs` for a running task to end. */
export async function awaitReport(controlDir: string, waitMs: number, signal: AbortSignal): Promise<Report> {
  const look = (): Report | undefined => {
    const report = readReport(controlDir);
    return report.state === 'running' ? undefined : report;
  };
  return (await waitFor(look, { folders: [controlDir], waitMs, signal })) ?? { state: 'running' };
}

export function readPlan(controlDir: string): LocalPlan | undefined {
  return parseTaskPlan(`${readPart(controlFiles(controlDir).plan, 0, MAX_PLAN_BYTES)}`) as LocalPlan | undefined;
}
