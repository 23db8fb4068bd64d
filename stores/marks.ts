import { hash } from 'node:crypto';
import type { EventType } from '../events/event.js';
import type { Entry, HeadQuery } from './store.js';

// A mark is a short text under which a store indexes a run. Marks come from the stored events alone, so an append, a
// copy and a migration give the same. They only narrow a listing: the controller checks each run that is listed.

const failedMark = 'failed';
/** Times in ISO 8601 sort as text, so the runs of a period are one range of the index, which ends before this. */
export const afterAllTimes = 'at;';

/** A run that has none of these events has not failed. */
export const failureTypes: readonly EventType[] = [
  'task.failed',
  'task.timedOut',
  'task.overran',
  'task.unavailable',
  'task.unresolved',
  'artifacts.missed',
  'artifacts.abandoned',
  'resource.writtenOff',
];

/** An event's type comes before its data, so most entries need no parsing. */
const failure = new RegExp(`^\\{[^{]*"type":"(?:${failureTypes.join('|')})"`);

/** A hash, since a tag may be longer than an index takes, or hold a NUL. */
function tagMarks(tags: object = {}): string[] {
  return Object.entries(tags).map((tag) => `tag:${hash('sha256', JSON.stringify(tag), 'base64url').slice(0, 16)}`);
}

function timeMark(at: string | number): string {
  return `at:${new Date(at).toISOString()}`;
}

/** The marks that these entries of one stream, in order, give its run. */
export function marksOf(entries: readonly Pick<Entry, 'seq' | 'body'>[]): string[] {
  const marks = entries[0]?.seq === 1 ? requestMarks(entries[0].body) : [];
  if (entries.some(({ seq, body }) => seq > 1 && failure.test(body))) marks.push(failedMark);
  return marks;
}

function requestMarks(body: string): string[] {
  try {
    const { at, data } = JSON.parse(body);
    return [timeMark(at), ...tagMarks(data.request.tags)];
  } catch {
    // It begins no run, or is damaged, which an audit finds.
    return [];
  }
}

/** The query that a store of this format can answer. `format` is asked only if there is a filter. */
export async function answerable(query: HeadQuery, format: () => Promise<number>): Promise<HeadQuery> {
  const { tags, failed, since, ...unfiltered } = query;
  return (tags || failed || since !== undefined) && (await format()) > 1 ? query : unfiltered;
}

/** The marks that a query's runs all have, and the least of their time marks. */
export function marksWanted({ tags, failed, since }: HeadQuery): { marks: string[]; from: string | undefined } {
  const marks = [...(failed ? [failedMark] : []), ...tagMarks(tags)];
  // Each mark is one more term of a statement, and a few narrow it enough.
  return { marks: marks.slice(0, 8), from: since === undefined ? undefined : timeMark(since) };
}
