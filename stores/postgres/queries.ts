import { narrowing } from '../marks-sql.js';
import type { HeadQuery } from '../store.js';

function selectHeads(s: string): string {
  return `
    SELECT stream, seq, hash, summary, open, holder,
      greatest(lease_until, (SELECT until FROM ${s}.renewals r WHERE r.holder = h.holder)) <= clock_timestamp(),
      cancel_requested
    FROM ${s}.heads h`;
}

/** Each takes the quoted name of the schema. */
export const queries = {
  owner: (s) => `SELECT owner FROM ${s}.meta`,
  adoptOwner: (s) => `UPDATE ${s}.meta SET owner = $1 WHERE owner = $1 OR NOT EXISTS (SELECT FROM ${s}.heads)`,
  read: (s) => `SELECT seq, body, hash FROM ${s}.events WHERE stream = $1 AND seq > $2::bigint ORDER BY seq LIMIT $3`,
  head: (s) => `${selectHeads(s)} WHERE stream = $1`,
  headless: (s) => `
    SELECT DISTINCT stream FROM ${s}.events e WHERE NOT EXISTS (SELECT FROM ${s}.heads h WHERE h.stream = e.stream)
    ORDER BY stream`,
  // The head is written before any position is drawn, as in the function `append`.
  appendPlain: (s) => `
    WITH moved AS (
      UPDATE ${s}.heads SET seq = seq + cardinality($3::text[]), hash = ($4::text[])[cardinality($4)], summary = $5,
        open = $6, unconfirmed = $7, holder = $9, lease_until = clock_timestamp() + $10::float8 * interval '1 ms',
        cancel_requested = cancel_requested AND $6
      WHERE stream = $1 AND seq = $2 - 1 AND committed_micros = $8 RETURNING seq)
    INSERT INTO ${s}.events (stream, seq, body, hash) SELECT $1, generate_series($2, seq), unnest($3), unnest($4) FROM moved`,
  renew: (s) => `
    INSERT INTO ${s}.renewals VALUES ($1, clock_timestamp() + $2::float8 * interval '1 ms')
    ON CONFLICT (holder) DO UPDATE SET until = excluded.until`,
  forgetRenewals: (s) => `
    DELETE FROM ${s}.renewals
    WHERE holder = ANY (ARRAY(SELECT holder FROM ${s}.renewals WHERE until < now() FOR UPDATE SKIP LOCKED))`,
  release: (s) => `UPDATE ${s}.heads SET holder = NULL, lease_until = NULL WHERE stream = $1 AND holder = $2`,
  requestCancel: (s) => `UPDATE ${s}.heads SET cancel_requested = true WHERE stream = $1 AND open`,
  cancelRequests: (s) => `SELECT stream FROM ${s}.heads WHERE cancel_requested AND holder = $1`,
} satisfies Record<string, (s: string) => string>;

export function headsQuery(s: string, query: HeadQuery): [sql: string, values: unknown[]] {
  const { of, prefix, after, limit } = query;
  const values: unknown[] = [limit];
  const { conditions, leastId, walked } = narrowing(`${s}.marks`, query, (value) => `$${values.push(value)}::text`);
  conditions.push({ open: 'open', runs: 'summary IS NOT NULL', streams: 'true' }[of]);
  // A prefix can match any number of closed runs, so `|| ''` keeps a query for open ones off the index of names.
  const name = of === 'open' ? "stream || ''" : 'stream';
  if (prefix) conditions.push(`${name} BETWEEN $${values.push(prefix)} AND $${values.push(`${prefix}\u{10ffff}`)}`);
  const bounds = [
    ...(leastId ? [`>= ${leastId}`] : []),
    ...(after === undefined ? [] : [`< (SELECT id FROM ${s}.heads WHERE stream = $${values.push(after)})`]),
  ];
  const where = (id: string, more: string[]): string => [...more, ...bounds.map((to) => `${id} ${to}`)].join(' AND ');
  if (walked) {
    // OFFSET keeps the planner from merging the two, which would walk every head.
    const head = `${selectHeads(s)} WHERE id = w.run AND ${conditions.join(' AND ')} OFFSET 0`;
    const walk = `WHERE ${where('w.run', [`w.mark = ${walked}`])} ORDER BY w.run DESC LIMIT $1`;
    return [`SELECT head.* FROM ${s}.marks w, LATERAL (${head}) head ${walk}`, values];
  }
  // With a prefix, `+ 0` keeps the planner from walking every head in order in the hope of an early match.
  const order = prefix && of !== 'open' ? 'id + 0' : 'id';
  return [`${selectHeads(s)} WHERE ${where('id', conditions)} ORDER BY ${order} DESC LIMIT $1`, values];
}

/** Statistics lag behind a table that grows fast, and only a plain index scan clears closed runs out of an index. */
export const plannerSettings = 'SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off';

/** Undoes those for one transaction, in which a hook has queries of its own. */
export const usualPlanner = plannerSettings.replaceAll('SET', 'SET LOCAL').replaceAll('= off', '= DEFAULT');
