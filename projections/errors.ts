import type { Draft } from 'immer';
import type { CallName, Failure } from '../events/command.js';
import type { TimedEvent } from '../events/event.js';
import type { RecordedError } from './record.js';

export function noteError(
  errors: Draft<RecordedError>[],
  at: string,
  call: CallName,
  { kind, message }: Failure,
): void {
  errors.push({ at, call, kind, message, resolvedBy: null });
}

/** Marks the errors since the last resolution. None is ever removed. */
export function resolveErrors(errors: Draft<RecordedError>[], { at, type }: TimedEvent): void {
  for (let i = errors.length - 1; i >= 0; i--) {
    const error = errors[i];
    if (error === undefined || error.resolvedBy !== null) return;
    error.resolvedBy = { at, type };
  }
}
