import type { Report } from '../../events/report.js';

/** How the function of an interactive task ended. `deadline`: it was still running when the deadline passed. */
export type FunctionEnding = { readonly returned: unknown } | { readonly thrown: string } | 'deadline';

/** The exit code to end the task with. Returning a failed command's result must not become a success. */
export function exitCodeOf(ending: FunctionEnding): number {
  if (ending === 'deadline' || 'thrown' in ending) return 1;
  const value = ending.returned;
  const code = typeof value === 'object' && value !== null && 'exitCode' in value ? value.exitCode : (value ?? 0);
  if (typeof code === 'number') return Number.isInteger(code) && code >= 0 && code < 256 ? code : 1;
  return code === false || code === null ? 1 : 0;
}

/** The task's report, from how its function ended and what the host then said. Either one can make it a timeout. */
export function reportAfter(ending: FunctionEnding, report: Report): Report {
  if (report.state !== 'ended') return report;
  if (ending === 'deadline') return { state: 'ended', result: { ...report.result, timedOut: true } };
  return 'thrown' in ending ? { state: 'ended', result: { ...report.result, thrown: ending.thrown } } : report;
}
