import type { ClientBase } from 'pg';
import { marksOf } from '../marks.js';
import { mayGiveMarks } from '../marks-sql.js';

/** How many events one statement of the migration looks at, so that none nears a time limit in a large store. */
const stretch = 5000;

/** Indexes the runs of a format that had no marks. Call it in the migration's transaction. */
export async function markOldRuns(client: ClientBase, s: string): Promise<void> {
  await client.query('SET LOCAL enable_seqscan = off');
  const { rows } = await client.query<{ last: string | null }>(`SELECT max(position) AS last FROM ${s}.events`);
  for (let after = 0; after < Number(rows[0]?.last); after += stretch) {
    const events = await client.query<{ id: string; seq: number; body: string }>(
      `SELECT (SELECT id FROM ${s}.heads h WHERE h.stream = e.stream), seq, body FROM ${s}.events e
      WHERE position > $1 AND position <= $2 AND ${mayGiveMarks}`,
      [after, after + stretch],
    );
    const marks = events.rows.flatMap((event) => marksOf([event]).map((mark) => ({ mark, run: event.id })));
    await client.query(
      `INSERT INTO ${s}.marks SELECT * FROM json_to_recordset($1) AS (mark text, run bigint) WHERE run IS NOT NULL
      ON CONFLICT DO NOTHING`,
      [JSON.stringify(marks)],
    );
  }
}
