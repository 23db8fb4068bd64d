import type { Command, Reply } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import { type ProcessResult, pinMismatches, type Report } from '../../events/report.js';
import type { RunState } from '../state.js';
import type { TaskContext } from './context.js';
import { functionCutOff } from './function.js';

function invalid(detail: string): NewEvent {
  return { type: 'task.unresolved', data: { cause: 'invalid-report', detail } };
}

/** The order matters: the deadline outranks a signal, and both outrank the exit code. */
function ended(result: ProcessResult, deadlineMs: number): NewEvent {
  if (!(result.durationMs >= 0)) return invalid('the report has no duration');
  if (result.timedOut || result.durationMs > deadlineMs) return { type: 'task.timedOut', data: { result } };
  if (result.signal || result.outOfMemory) return { type: 'task.failed', data: { reason: 'killed', result } };
  if (result.integrityFailed) return { type: 'task.failed', data: { reason: 'integrity', result } };
  if (!Number.isInteger(result.exitCode)) return invalid('the report has neither an exit code nor a signal');
  if (result.exitCode !== 0) return { type: 'task.failed', data: { reason: 'exit-code', result } };
  return { type: 'task.succeeded', data: { result } };
}

/** As `ended`, for a task whose function has stopped. What the platform caused is never the task's failure or timeout. */
function endedAfterFunction(task: TaskContext, result: ProcessResult, deadlineMs: number): NewEvent {
  const { functionEnd, finishDelayed, functionLost } = task;
  if (functionEnd === 'deadline') return { type: 'task.timedOut', data: { result: { ...result, timedOut: true } } };
  const event = ended(result, deadlineMs);
  const exited = event.type === 'task.succeeded' || (event.type === 'task.failed' && event.data.reason === 'exit-code');
  if (event.type === 'task.failed' && (result.outOfMemory || result.integrityFailed)) return event;
  if (!exited) return functionEnd !== 'host' && (finishDelayed || functionLost) ? functionCutOff(task) : event;
  if (functionEnd === 'call-failed' || functionEnd === 'never-called') return functionCutOff(task);
  return result.exitCode === functionEnd ? event : invalid('the task ended otherwise than its function did');
}

function reported({ plan, position, context: { task } }: RunState, report: Report): NewEvent {
  const { deadlineMs } = plan.request;
  switch (report.state) {
    case 'ended':
      return task.functionEnd === null && task.session === null
        ? ended(report.result, deadlineMs)
        : endedAfterFunction(task, report.result, deadlineMs);
    case 'running':
      if (task.session && task.functionEnd === null && position.follow('task.parked'))
        return { type: 'task.parked', data: {} };
      if (position.value.task !== 'overdue') return { type: 'task.seenRunning', data: {} };
      return task.functionEnd === null || task.functionEnd === 'deadline'
        ? { type: 'task.overran', data: {} }
        : functionCutOff(task);
    case 'not-started':
      if (task.seenRunning) return invalid('the host has forgotten a task that it had started');
      return { type: 'task.seenUnstarted', data: {} };
    case 'invalid':
      if (report.lost) return { type: 'task.unresolved', data: { cause: 'task-lost', detail: report.detail } };
      return invalid(report.detail);
  }
}

export function interpretForTask(state: RunState, call: Command['call'], reply: Reply): NewEvent | undefined {
  if (state.position.is('task', 'settled')) {
    const report = reply.kind === 'report' ? reply.report : null;
    return { type: 'task.answeredLate', data: { call, report, error: reply.kind === 'failed' ? reply.error : null } };
  }

  switch (reply.kind) {
    case 'failed':
      return { type: 'task.callFailed', data: { call, error: reply.error } };
    case 'handshake': {
      const mismatches = pinMismatches(state.plan.request.pin, reply.handshake);
      if (mismatches.length === 0) return { type: 'task.handshakeMatched', data: { handshake: reply.handshake } };
      return { type: 'task.unavailable', data: { detail: `the handshake does not match: ${mismatches.join('; ')}` } };
    }
    case 'staged':
      return { type: 'task.staged', data: { ...reply.staged, ...(reply.existing && { existing: reply.existing }) } };
    case 'report':
      return reported(state, reply.report);
    case 'command': {
      const [asked] = state.context.task.session?.underWay ?? [];
      if (reply.ending === null || asked === undefined) return { type: 'task.seenRunning', data: {} };
      return { type: 'task.commandEnded', data: { ...asked, ...reply.ending, error: null } };
    }
    case 'stopped':
      if (!reply.shutOut) return { type: 'task.seenRunning', data: {} };
      return { type: 'task.unavailable', data: { detail: 'the task never started, and is now shut out' } };
    default:
      return undefined;
  }
}
