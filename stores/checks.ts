import { CloseoutError } from '../events/errors.js';
import type { Append } from './store.js';

const runIdPattern = /^[A-Za-z0-9._-]{1,63}$/;

export function checkRunId(runId: string): void {
  if (runIdPattern.test(runId)) return;
  const advice = 'Use 1 to 63 letters, digits, dots, dashes and underscores.';
  throw new CloseoutError('bad-request', `${JSON.stringify(runId)} is not a run id. ${advice}`);
}

/** PostgreSQL refuses NUL, and UTF-8 has no form for half a surrogate pair: either would change a hashed body. */
export function isStorable(text: string): boolean {
  return !text.includes('\0') && text.isWellFormed();
}

/** Refuses a malformed append before it can join a commit and take the others down with it. */
export function checkAppend(append: Append): void {
  if (!append.stream.startsWith('$')) checkRunId(append.stream);
  const fault = faultOf(append);
  if (fault) throw new CloseoutError('bad-request', `Cannot append to ${JSON.stringify(append.stream)}: ${fault}.`);
}

function faultOf({ stream, entries, summary, lease, admission }: Append): string | null {
  const first = entries[0]?.seq;
  if (first === undefined) return 'there are no entries';
  if (!Number.isSafeInteger(first) || entries.some(({ seq }, index) => seq !== first + index)) {
    return 'the entries must be numbered without gaps';
  }
  if (stream.startsWith('$') !== (summary === null)) return 'a run has a summary, and no other stream has';
  if (!Number.isSafeInteger(summary?.committedMicros ?? 0)) return 'committedMicros must be a whole number';
  const numbers = [summary?.dueAt, lease?.ttlMs, admission?.maxUnconfirmed, admission?.budgetMicros];
  if (!numbers.every((number) => Number.isFinite(number ?? 0))) return 'times and limits must be finite';
  const names = [stream, summary?.backend, lease?.holder, summary?.unconfirmedScopes, admission?.scopes].join();
  if (!isStorable(names) || !entries.every(({ body, hash }) => isStorable(body) && isStorable(hash))) {
    return 'text must be well-formed Unicode without NUL';
  }
  return null;
}

/** A cursor is the position of the last entry read, in every store. */
export function positionOf(cursor: string | null): number {
  if (cursor === null) return 0;
  if (/^\d{1,15}$/.test(cursor)) return Number(cursor);
  const advice = 'Pass the cursor of an earlier page, or null to start from the beginning.';
  throw new CloseoutError('bad-request', `${JSON.stringify(cursor)} is not a cursor. ${advice}`);
}

export function checkLimit(limit: number): void {
  if (Number.isSafeInteger(limit) && limit >= 0) return;
  throw new CloseoutError('bad-request', `A limit must be a whole number, 0 or more, and ${limit} is not.`);
}

export function storeClosed(): CloseoutError {
  return new CloseoutError('store-unavailable', 'The store is closed. Open a new one.');
}
