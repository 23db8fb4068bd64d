import { afterAllTimes, failureTypes, marksWanted } from './marks.js';
import type { HeadQuery } from './store.js';

/** The SQL that SQLite and PostgreSQL share for narrowing a query of heads. `param` binds a text. */
export function narrowing(
  table: string,
  query: HeadQuery,
  param: (value: string) => string,
): {
  /** What a row of `heads` must meet. */
  conditions: string[];
  /** The least id of the period. Runs are numbered as they are stored, whatever their machines' clocks say. */
  leastId: string | undefined;
  /** The mark whose runs are to be walked, if that is quicker than walking the heads. */
  walked: string | undefined;
} {
  const wanted = marksWanted(query);
  const marks = wanted.marks.map(param);
  const period = wanted.from && `mark >= ${param(wanted.from)} AND mark < '${afterAllTimes}'`;
  // The rarest mark is the one whose 500th run lies furthest back. Asking for that costs the same in any store.
  const reach = `SELECT run FROM ${table} WHERE mark = wanted.name ORDER BY run DESC LIMIT 1 OFFSET 500`;
  const names = marks.map((mark) => `SELECT ${mark} AS name`).join(' UNION ALL ');
  const rarest = `(SELECT name FROM (${names}) wanted ORDER BY coalesce((${reach}), 0) LIMIT 1)`;
  const isWalked = marks.length > 0 && query.of !== 'open' && !query.prefix;
  return {
    // These are no EXISTS, which PostgreSQL may turn into a join that reads all the runs of a common mark.
    conditions: marks.map((mark) => `(SELECT true FROM ${table} WHERE mark = ${mark} AND run = id)`),
    leastId: period && `(SELECT min(run + 0) FROM ${table} WHERE ${period})`,
    walked: isWalked ? (marks.length > 1 ? rarest : marks[0]) : undefined,
  };
}

/** True of every row of `events` that may give a mark. */
export const mayGiveMarks = `(seq = 1 OR ${failureTypes.map((type) => `body LIKE '%"type":"${type}"%'`).join(' OR ')})`;
