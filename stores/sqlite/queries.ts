import { narrowing } from '../marks-sql.js';
import type { HeadQuery } from '../store.js';
import { row } from './connection.js';

/** The parameter ?1 is the present time, which tells whether a lease has expired. */
const selectHeads = `
  SELECT ${row(`stream, seq, hash, summary, open, holder,
    max(lease_until, coalesce((SELECT until FROM renewals WHERE holder = heads.holder), 0)) <= ?1, cancel_requested`)}`;

export const queries = {
  owner: `SELECT ${row('owner')} FROM meta`,
  read: `SELECT ${row('seq, body, hash')} FROM events WHERE stream = ? AND seq > ? ORDER BY seq LIMIT ?`,
  head: `${selectHeads} FROM heads WHERE stream = ?2`,
  headless: `SELECT ${row('stream')} FROM (SELECT DISTINCT stream FROM events EXCEPT SELECT stream FROM heads)`,
  scan: `SELECT ${row('position, stream, seq, body, hash')} FROM events WHERE position > ? ORDER BY position LIMIT ?`,
  renew: 'INSERT OR REPLACE INTO renewals (holder, until) VALUES (?, ?)',
  forgetRenewals: 'DELETE FROM renewals WHERE until < ?',
  release: 'UPDATE heads SET holder = NULL, lease_until = NULL WHERE stream = ? AND holder = ?',
  requestCancel: 'UPDATE heads SET cancel_requested = 1 WHERE stream = ? AND open',
  cancelRequests: `SELECT ${row('stream')} FROM heads WHERE cancel_requested AND holder = ?`,
};

export function headsQuery(query: HeadQuery): [sql: string, values: (string | number)[]] {
  const { of, prefix, after, limit } = query;
  const values: (string | number)[] = [Date.now(), limit];
  const { conditions, leastId, walked } = narrowing('marks', query, (value) => `?${values.push(value)}`);
  const [from, id] = walked ? ['marks w CROSS JOIN heads ON id = w.run', 'w.run'] : ['heads', 'id'];
  conditions.push({ open: 'open', runs: 'summary IS NOT NULL', streams: 'true' }[of]);
  if (walked) conditions.push(`w.mark = ${walked}`);
  if (leastId) conditions.push(`${id} >= ${leastId}`);
  if (prefix) {
    // A range, since LIKE ignores case and has wildcards. No UTF-8 text holds the byte FF.
    const start = `?${values.push(prefix)}`;
    // A prefix can match any number of closed runs, so `+` keeps a query for open ones off the index of names.
    const name = of === 'open' ? '+stream' : 'stream';
    conditions.push(`${name} >= ${start} AND ${name} < ${start} || x'ff'`);
  }
  if (after !== undefined) conditions.push(`${id} < (SELECT id FROM heads WHERE stream = ?${values.push(after)})`);
  return [`${selectHeads} FROM ${from} WHERE ${conditions.join(' AND ')} ORDER BY ${id} DESC LIMIT ?2`, values];
}
