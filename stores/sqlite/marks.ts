import { marksOf } from '../marks.js';
import { mayGiveMarks } from '../marks-sql.js';
import type { Entry } from '../store.js';
import { type Connection, row } from './connection.js';

const insertMarks = `
  INSERT OR IGNORE INTO marks (mark, run)
  SELECT value ->> 1, heads.id FROM json_each(?) CROSS JOIN heads ON stream = value ->> 0`;

const selectMarking = `
  SELECT ${row('position, stream, seq, body')} FROM events WHERE position > ? AND ${mayGiveMarks}
  ORDER BY position LIMIT 200`;

/** Indexes runs by what these entries say. Their heads must be stored. */
export function addMarks(
  connection: Connection,
  streams: readonly { readonly stream: string; readonly entries: readonly Pick<Entry, 'seq' | 'body'>[] }[],
): void {
  const pairs = streams.flatMap(({ stream, entries }) => marksOf(entries).map((mark) => [stream, mark]));
  if (pairs.length > 0) connection.run(insertMarks, [JSON.stringify(pairs)]);
}

/** Indexes the runs of a format that had no marks. */
export function markOldRuns(connection: Connection): void {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const rows: [number, string, number, string][] = connection.rows(selectMarking, [after]);
    addMarks(
      connection,
      rows.map(([, stream, seq, body]) => ({ stream, entries: [{ seq, body }] })),
    );
    after = rows.at(-1)?.[0];
  }
}
