// What the command line, the report and the worker's log all ask of a record, so that they agree.

import type { Plan } from '../events/request.js';
import type { ResourceRecord, RunRecord } from './record.js';

export function isOpenRun({ cleanup }: RunRecord): boolean {
  return cleanup.status === 'unresolved';
}

export function isOpenResource({ status }: ResourceRecord): boolean {
  return status === 'present' || status === 'unconfirmed';
}

export function hasFailedTask({ task }: RunRecord): boolean {
  return task.outcome === 'failure' || task.outcome === 'unresolved';
}

/** A task's failure counts at once, while the cleanup may go on. Each case here has an event in stores/marks.ts. */
export function hasFailed(record: RunRecord): boolean {
  return hasFailedTask(record) || (record.phase === 'failed' && record.task.outcome !== 'cancelled');
}

/** The platform kept the task from starting, or lost it. */
export function isPlatformFailure({ task }: RunRecord): boolean {
  return task.outcome === 'unresolved' || task.reason === 'sandbox-unavailable';
}

/** It was enqueued, and no driver has had it. */
export function isUnbegun({ machine, phase }: RunRecord, { queued }: Plan): boolean {
  return queued === true && machine === null && phase === 'planned';
}
