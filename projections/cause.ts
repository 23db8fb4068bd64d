import { isPlatformFailure } from './queries.js';
import type { RecordedError, RunRecord } from './record.js';

/** The failed call that explains a state, and how many times in a row it failed in those words. */
export interface Cause extends RecordedError {
  readonly region: string;
  readonly times: number;
}

function lastOf(region: string, errors: readonly RecordedError[]): Cause | undefined {
  const last = errors.at(-1);
  if (last === undefined) return undefined;
  const other = errors.findLastIndex(({ call, message }) => call !== last.call || message !== last.message);
  return { ...last, region, times: errors.length - 1 - other };
}

/** Why a region is as it is now: the newest of its errors that nothing has resolved. Older ones may have passed. */
export function presentCause(region: string, errors: readonly RecordedError[]): Cause | undefined {
  return lastOf(
    region,
    errors.filter(({ resolvedBy }) => resolvedBy === null),
  );
}

/**
 * The failed call that kept a task from starting, or lost it. The task's own `detail` says only that the tries ran out.
 * A create's error counts even once it is resolved, since a search that finds nothing resolves it.
 */
export function taskCause(record: RunRecord): Cause | undefined {
  if (!isPlatformFailure(record)) return undefined;
  const { task, cleanup } = record;
  const unmade = Object.entries(cleanup.resources).flatMap(([name, { id, errors }]) => {
    const making = errors.filter(({ call }) => ['identify', 'capture', 'create', 'change'].includes(call));
    return (id === null && lastOf(name, making)) || [];
  });
  return presentCause('task', task.errors) ?? (task.startedAt === null ? unmade[0] : undefined);
}

/** Such as "delete failed 5 times: 503 service unavailable". It holds a provider's text. */
export function causeWords({ call, times, message }: Cause): string {
  return `${call} failed${times > 1 ? ` ${times} times` : ''}: ${message}`;
}
