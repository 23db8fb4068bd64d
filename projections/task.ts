import type { Draft } from 'immer';
import type { EventOf, TimedEvent } from '../events/event.js';
import { isOf } from '../events/event.js';
import type { ProcessResult } from '../events/report.js';
import { hostIn, type Plan } from '../events/request.js';
import { noteError, resolveErrors } from './errors.js';
import type { Projection } from './projection.js';
import type { TaskRecord } from './record.js';

/** The task's record, and the facts behind it that the record does not show. */
export interface TaskFacts {
  readonly record: TaskRecord;
  /** The ids of the commands that were sent, each with a `#` in front. */
  readonly commandIds: Readonly<Record<string, true>>;
}

type Ending = Partial<Draft<TaskRecord>> & Pick<TaskRecord, 'outcome'>;

function measured(result: ProcessResult): Partial<Draft<TaskRecord>> {
  return {
    // Format 1 has no `task.threw`, and keeps the message in the result.
    ...(result.thrown !== undefined && { threw: true, detail: result.thrown }),
    exitCode: result.exitCode,
    signal: result.signal,
    outOfMemory: result.outOfMemory ?? false,
    durationMs: result.durationMs,
    phases: (result.phases ?? []).map((phase) => ({ ...phase })),
    containment: result.containment ?? 'best-effort',
  };
}

function failedPhaseOf({ failedPhase, phases }: ProcessResult): string | null {
  return failedPhase ?? phases?.at(-1)?.name ?? null;
}

function applyToTask(facts: Draft<TaskFacts>, event: EventOf<'task', TimedEvent>, plan: Plan): void {
  const task = facts.record;
  const { at } = event;
  const { deadlineMs } = plan.request;
  const timeout: Ending = { outcome: 'failure', reason: 'timeout', exitCode: null, durationMs: deadlineMs };
  const end = (ending: Ending): void => {
    if (task.outcome !== null) return;
    Object.assign(task, { trusted: true, parked: false }, ending);
    if (!('result' in event.data)) return;
    task.readiness.completedAt = at;
    if (!hostIn(plan.inventory)) task.containment = null;
    resolveErrors(task.errors, event);
  };

  switch (event.type) {
    case 'task.callFailed':
    case 'task.sessionCallFailed':
      return noteError(task.errors, at, event.data.call, event.data.error);
    case 'task.handshakeMatched':
      task.readiness.handshakeAt = at;
      return resolveErrors(task.errors, event);
    case 'task.staged':
      task.input = { digest: event.data.digest, files: event.data.files, bytes: event.data.bytes };
      return resolveErrors(task.errors, event);
    case 'task.executeSent':
      task.startedAt = at;
      return;
    case 'task.commandSent':
      if ('id' in event.data) {
        if (facts.commandIds[`#${event.data.id}`]) return;
        facts.commandIds[`#${event.data.id}`] = true;
      }
      task.commands++;
      return;
    case 'task.parked':
      Object.assign(task, { parked: true, startedAt: task.startedAt ?? at });
      return;
    case 'task.interrupted':
      task.parked = false;
      return;
    case 'task.returned':
      Object.assign(task, { parked: false, result: event.data.value ?? null });
      return;
    case 'task.threw':
      if (!event.data.byPlatform) Object.assign(task, { threw: true, detail: event.data.message });
      return;
    case 'task.succeeded':
      return end({ outcome: 'success', ...measured(event.data.result) });
    case 'task.failed': {
      const { reason, result } = event.data;
      const failedPhase = result.exitCode === 0 && reason === 'integrity' ? null : failedPhaseOf(result);
      // A script that reads only the exit code must not take a killed task for a pass.
      return end({ ...measured(result), outcome: 'failure', reason, failedPhase, exitCode: result.exitCode || null });
    }
    case 'task.timedOut':
      return end({ ...measured(event.data.result), ...timeout, failedPhase: failedPhaseOf(event.data.result) });
    case 'task.overran': {
      const hasHost = hostIn(plan.inventory) !== undefined;
      const detail = hasHost ? 'it was still running when the wait ended' : 'the resources were not released in time';
      return end({ ...timeout, detail });
    }
    case 'task.unavailable':
      return end({ outcome: 'failure', reason: 'sandbox-unavailable', retryable: true, detail: event.data.detail });
    case 'task.unresolved': {
      const { cause, detail } = event.data;
      const lost = cause !== 'no-report';
      const reason = lost ? 'platform-loss' : 'no-report';
      return end({
        outcome: 'unresolved',
        reason,
        retryable: lost,
        trusted: lost && cause !== 'invalid-report',
        detail: task.threw ? `${detail}; it threw: ${task.detail}` : detail,
      });
    }
    case 'task.cancelled':
      return end({ outcome: 'cancelled', reason: event.data.reason ?? null });
    case 'task.answeredLate': {
      const { call, report, error } = event.data;
      if (error !== null) noteError(task.errors, at, call, error);
      if (report !== null) task.lateReport = report as Draft<typeof report>;
      return;
    }
    case 'task.readSent':
    case 'task.stageSent':
    case 'task.stopSent':
    case 'task.finishSent':
    case 'task.commandEnded':
    case 'task.sessionUsed':
    case 'task.seenRunning':
    case 'task.seenUnstarted':
    case 'task.gaveUp':
    case 'task.waitEnded':
      return;
    default:
      event satisfies never;
  }
}

function initialRecord(): TaskRecord {
  return {
    outcome: null,
    reason: null,
    detail: null,
    exitCode: null,
    signal: null,
    outOfMemory: false,
    threw: false,
    durationMs: null,
    retryable: false,
    trusted: false,
    cancelledLate: false,
    phases: [],
    failedPhase: null,
    containment: null,
    readiness: { createdAt: null, handshakeAt: null, completedAt: null },
    input: null,
    startedAt: null,
    commands: 0,
    parked: false,
    result: null,
    lateReport: null,
    errors: [],
  };
}

export const taskProjection: Projection<TaskFacts> = {
  initial: () => ({ record: initialRecord(), commandIds: {} }),

  apply(facts, event, plan) {
    if (isOf('task', event)) applyToTask(facts, event, plan);
    else if (event.type === 'run.cancelledLate') facts.record.cancelledLate = true;
    else if ((event.type === 'resource.created' || event.type === 'resource.adopted') && event.data.name === 'host') {
      facts.record.readiness.createdAt = event.at;
    }
  },
};
