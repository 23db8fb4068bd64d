import type { Report } from '../events/report.js';
import type { TaskRecord } from '../projections/record.js';

/** What a host's report says, such as "exit 0 after 5 s". It holds no text of the host's own. */
export function reportWords(report: Report): string {
  if (report.state !== 'ended') {
    return { 'not-started': 'not started', running: 'still running', invalid: 'invalid' }[report.state];
  }
  const { exitCode, signal, durationMs, timedOut, outOfMemory, integrityFailed } = report.result;
  // An exit code comes last, since a 0 beside any of the others is no success.
  const endings = [
    timedOut && 'timed out',
    outOfMemory && 'out of memory',
    signal && (/^SIG[A-Z\d]+$/.test(signal) ? `killed by ${signal}` : 'killed'),
    integrityFailed && 'a pinned asset changed',
    exitCode !== null && `exit ${exitCode}`,
  ];
  return `${endings.find(Boolean) || 'ended'} after ${durationMs / 1000} s`;
}

/** The report that came after an unresolved outcome, which is the only sign of what the task did. */
export function lateReportNote({ outcome, lateReport }: TaskRecord): string | null {
  return outcome === 'unresolved' && lateReport !== null ? `late report: ${reportWords(lateReport)}` : null;
}
