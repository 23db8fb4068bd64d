import { setTimeout as sleep } from 'node:timers/promises';
import type { LogRow } from '../rows.js';

type Query = <Row extends unknown[]>(text: string, values?: unknown[]) => Promise<Row[]>;

/**
 * The transactions that were open at some moment, and may have drawn a position. A primary names them, by their lock
 * on `events`. A standby cannot see that lock, so it gives the next transaction id, which is above all of theirs.
 */
type Writers = [names: string[], nextId: string | null];

const longestPollMs = 100;

function statements(s: string): Record<'page' | 'writers' | 'haveEnded', string> {
  const names = `ARRAY(
    SELECT virtualtransaction FROM pg_locks WHERE relation = '${s}.events'::regclass AND mode = 'RowExclusiveLock'
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))`;
  return {
    page: `SELECT position, stream, seq, body, hash FROM ${s}.events WHERE position > $1 ORDER BY position LIMIT $2`,
    // A snapshot's xmax follows the last transaction that ended, and `age` counts from there to the next id.
    writers: `
      SELECT ${names}, CASE WHEN pg_is_in_recovery() THEN x::text::bigint + age(x::xid) END
      FROM pg_snapshot_xmax(pg_current_snapshot()) x`,
    haveEnded: `
      SELECT NOT ${names} && $1::text[] AND coalesce(pg_snapshot_xmin(pg_current_snapshot()) >= $2::xid8, true)`,
  };
}

/** The rows that come before the first missing position above `settled`. */
function beforeGap(rows: readonly LogRow[], settled: number): readonly LogRow[] {
  let last = settled;
  const gap = rows.findIndex(([position]) => Number(position) > settled && Number(position) !== ++last);
  return gap === -1 ? rows : rows.slice(0, gap);
}

/**
 * Reads the log in the order of its positions. Batches commit side by side, so a missing position is one that was
 * rolled back, or one that is yet to commit. Whoever drew it did so before the rows above it were read. So it is passed
 * only once the writers that were open after that read have ended. After `waitMs`, the page ends before it.
 */
export function logReader(
  query: Query,
  s: string,
  waitMs: number,
): (after: number, limit: number) => Promise<readonly LogRow[]> {
  const sql = statements(s);
  /** A wait that ran out. The next read takes it up, or overlapping long transactions could hold the log for good. */
  let unfinished: { readonly upTo: number; readonly writers: Writers | undefined } | undefined;

  return async (after, limit) => {
    const read = (): Promise<LogRow[]> => query<LogRow>(sql.page, [after, limit]);
    const rows = await read();
    let page = beforeGap(rows, after);
    if (page.length === rows.length) return page;

    const wait =
      unfinished && unfinished.upTo > after + page.length
        ? unfinished
        : { upTo: Number(rows.at(-1)?.[0]), writers: (await query<Writers>(sql.writers))[0] };
    const giveUpAt = performance.now() + waitMs;
    for (let pollMs = 1; ; pollMs = Math.min(2 * pollMs, longestPollMs)) {
      const [[haveEnded] = []] = await query<[boolean]>(sql.haveEnded, wait.writers);
      page = beforeGap(await read(), haveEnded ? wait.upTo : after);
      const isWhole = haveEnded || page.length === limit || after + page.length >= wait.upTo;
      if (isWhole || performance.now() >= giveUpAt) {
        unfinished = isWhole ? undefined : wait;
        return page;
      }
      await sleep(pollMs);
    }
  };
}
