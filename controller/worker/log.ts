import { badRequest } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { Observer } from '../../events/observer.js';
import { taskCause } from '../../projections/cause.js';
import { recordOf } from '../../projections/completion.js';
import { isPlatformFailure } from '../../projections/queries.js';
import type { RecordedError, RunRecord } from '../../projections/record.js';
import { guarded, safeOnError } from '../runtime/hooks.js';

/** Where a worker's lines go. A pino or bunyan logger fits, and so does `console`. Every line's fields have an `event`. */
export interface WorkerLogger {
  info(fields: Record<string, unknown>, message: string): unknown;
  warn(fields: Record<string, unknown>, message: string): unknown;
  error(fields: Record<string, unknown>, message: string): unknown;
}

const levels = ['info', 'warn', 'error'] as const;

/** JSON lines on standard error. */
export async function defaultLogger(): Promise<WorkerLogger> {
  const { pino } = await import('pino');
  const formatters = { level: (level: string) => ({ level }) };
  return pino<never>({ name: 'closeout', formatters, timestamp: pino.stdTimeFunctions.isoTime }, process.stderr);
}

/** The caller's logger, made safe to call anywhere. */
export function safeLogger(given: WorkerLogger): WorkerLogger {
  if (levels.some((level) => typeof given?.[level] !== 'function'))
    throw badRequest('logger needs the methods info, warn and error, each of which takes fields and a message.');
  const warn = safeOnError();
  const at =
    (level: (typeof levels)[number]): WorkerLogger['info'] =>
    (fields, message) =>
      guarded(() => given[level](fields, message), warn);
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

function identityOf({ runId, backend, machine, retryOf, source, tags }: RunRecord): Record<string, unknown> {
  return { runId, backend, machine, retryOf, source, tags };
}

/** The newest error that nothing has made harmless. The record has it with every secret masked. */
function lastError(parts: readonly { readonly errors: readonly RecordedError[] }[]): string | undefined {
  const open = parts.flatMap(({ errors }) => errors).filter(({ resolvedBy }) => resolvedBy === null);
  return open.sort((a, b) => a.at.localeCompare(b.at)).at(-1)?.message;
}

export function logStuck(log: WorkerLogger, record: RunRecord, cause: string | undefined): void {
  const next = record.next[0]?.command;
  log.warn({ event: 'run.stuck', ...identityOf(record), cause, next }, `run ${record.runId} is stuck`);
}

function logEnded(log: WorkerLogger, record: RunRecord): void {
  const { runId, phase, task, artifacts, cleanup } = record;
  const { outcome, reason, exitCode, durationMs, detail } = task;
  const parts = phase === 'complete' ? [] : [task, artifacts, ...Object.values(cleanup.resources)];
  const error = taskCause(record)?.message ?? lastError(parts);
  const answers = { outcome, reason, exitCode, durationMs, artifacts: artifacts.status, cleanup: cleanup.status };
  log[isPlatformFailure(record) ? 'warn' : 'info'](
    { event: 'run.ended', ...identityOf(record), ...answers, detail, error },
    `run ${runId} ended: ${reason ?? outcome}`,
  );
}

/** Logs what this worker itself commits, so that a pool has each line once. */
export function runLogger(log: WorkerLogger): Observer {
  return (runId, history) => {
    const events: RunEvent[] = [...history];
    return {
      event(event) {
        events.push(event);
        if (event.type === 'usage.released') logEnded(log, recordOf(events));
        if (event.type !== 'run.requested' && !(event.type === 'run.resumed' && event.data.placement)) return;
        log.info({ event: 'run.begun', ...identityOf(recordOf(events)) }, `run ${runId} has begun`);
      },
      stopped() {
        if (events.length === history.length || events.at(-1)?.type === 'usage.released') return;
        const record = recordOf(events);
        if (record.phase !== 'needs-reconciliation') return;
        // A run that was woken in vain is no news.
        if (history.length > 0 && recordOf(history).phase === record.phase) return;
        const resting = Object.values(record.cleanup.resources).filter((resource) => resource.resting);
        const error = lastError(record.artifacts.held ? [record.artifacts, ...resting] : resting);
        logStuck(log, record, error ?? resting[0]?.detail ?? undefined);
      },
    };
  };
}
