import type { Attributes } from '@opentelemetry/api';
import type { RunRecord } from '../../projections/record.js';

// OpenTelemetry's `cicd.*` conventions are not stable yet, so every such name and value is in this file.

type Result = 'success' | 'failure' | 'timeout' | 'cancellation' | 'error';

/** `failure` is the task's own, and `error` is the platform's. A green task never hides an open resource. */
export function resultOf({ phase, task }: RunRecord): Result {
  if (phase === 'complete') return 'success';
  if (phase !== 'failed') return 'error';
  if (task.outcome === 'cancelled') return 'cancellation';
  if (task.reason === 'timeout') return 'timeout';
  return task.outcome === 'failure' && task.reason !== 'sandbox-unavailable' ? 'failure' : 'error';
}

export function cicdRun(runId: string): Attributes {
  return { 'cicd.pipeline.run.id': runId, 'cicd.pipeline.action.name': 'RUN' };
}

export function cicdResult(record: RunRecord): Attributes {
  return { 'cicd.pipeline.result': resultOf(record) };
}
