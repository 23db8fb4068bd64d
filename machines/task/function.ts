import type { Failure } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import type { TaskContext } from './context.js';

// An interactive task is the caller's own function. How it ended is logged first, then the host is told, and the host's
// report gives the outcome. So success needs both a clear pass and the host's word that the deadline had not passed.

/** How a function stopped. `failure` is set if what it threw came from a failed call to the host. */
export type FunctionEnding =
  | { readonly returned: unknown }
  | { readonly thrown: string; readonly failure?: Failure | undefined }
  | { readonly interruptedBy: 'deadline' | 'host' };

/** Only nothing, `true`, 0 and a passed command's result are a pass. Anything else that is no exit code is 1. */
function exitCodeOf(value: unknown): number {
  if (value === undefined || value === true) return 0;
  const isResult = typeof value === 'object' && value !== null && 'exitCode' in value;
  if (isResult && 'signal' in value && value.signal) return 1;
  const code = isResult ? value.exitCode : value;
  return typeof code === 'number' && Number.isInteger(code) && code >= 0 && code < 256 ? code : 1;
}

/** The event that logs how a function stopped. A host refuses what is the caller's own mistake, such as a bad path. */
export function endingEvent(ending: FunctionEnding): NewEvent {
  if ('returned' in ending) return { type: 'task.returned', data: { exitCode: exitCodeOf(ending.returned) } };
  if ('interruptedBy' in ending) return { type: 'task.interrupted', data: { by: ending.interruptedBy } };
  const byPlatform = ending.failure !== undefined && ending.failure.kind !== 'refused';
  return { type: 'task.threw', data: { message: ending.thrown, byPlatform } };
}

/** The exit code that the host is told to end the task with. */
export function exitCodeToTell({ functionEnd }: TaskContext): number {
  return typeof functionEnd === 'number' ? functionEnd : 1;
}

/** The outcome of a task that its function could not see through, by no fault of the task's. */
export function functionCutOff({ functionLost, functionEnd }: TaskContext): NewEvent {
  const unresolved = (cause: 'no-report' | 'call-failed', detail: string): NewEvent => ({
    type: 'task.unresolved',
    data: { cause, detail },
  });
  if (functionLost) return unresolved('no-report', 'the process that ran the task function died');
  if (functionEnd === 'never-called') return unresolved('call-failed', 'the session could not be opened');
  if (functionEnd === 'call-failed') return unresolved('call-failed', 'a call to the host failed under the function');
  return unresolved('call-failed', 'the host could not be told in time that the function had ended');
}
