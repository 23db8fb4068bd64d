import { badRequest } from '../../events/errors.js';
import { hasFailed } from '../../projections/queries.js';
import type { RunRecord } from '../../projections/record.js';
import type { HeadQuery } from '../../stores/store.js';
import { checkWhole } from '../runtime/options.js';

export type Filter = Pick<HeadQuery, 'tags' | 'failed' | 'since'>;

/** Checks a caller's filters. One that is not given has no key, so a store sees the query that it always did. */
export function filterOf(
  { tags = {}, failed = false, sinceMs }: Omit<Filter, 'since'> & { readonly sinceMs?: number },
  now: number,
): Filter {
  const isTags = Object.prototype.toString.call(tags) === '[object Object]';
  if (!isTags || Object.values(tags).some((value) => typeof value !== 'string'))
    throw badRequest("tags must be an object whose values are text, such as { team: 'web' }.");
  if (typeof failed !== 'boolean') throw badRequest('failed must be true or false.');
  checkWhole('sinceMs', sinceMs);
  return {
    ...(Object.keys(tags).length > 0 && { tags }),
    ...(failed && { failed }),
    ...(sinceMs !== undefined && { since: Math.max(0, now - sinceMs) }),
  };
}

/** The record decides, since a store may ignore a filter. */
export function fits(record: RunRecord, { tags = {}, failed, since }: Filter): boolean {
  if (failed && !hasFailed(record)) return false;
  if (since !== undefined && Date.parse(record.requestedAt) < since) return false;
  return Object.entries(tags).every(([name, value]) => record.tags[name] === value);
}
