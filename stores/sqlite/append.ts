import { formatVersion } from '../../events/event.js';
import { type OtherRuns, refusalOf } from '../admission.js';
import { summaryOf } from '../rows.js';
import type { Append, AppendResult } from '../store.js';
import { type Connection, row } from './connection.js';
import { addMarks } from './marks.js';
import { migrate } from './migrate.js';
import { fillReserve, hasFreePages } from './reserve.js';

const insertHead = `
  INSERT INTO heads (stream, seq, hash, summary, open, unconfirmed, committed_micros, holder, lease_until)
  VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO NOTHING`;

const moveHead = `
  UPDATE heads SET seq = ?2, hash = ?3, summary = ?4, open = ?5, unconfirmed = ?6, committed_micros = ?7,
    holder = ?8, lease_until = ?9, cancel_requested = cancel_requested AND ?5
  WHERE stream = ?1 AND seq = ?10`;

/** Most appends leave the summary as it was. A column that is not named costs no index or trigger work. */
const moveHeadOnly = `
  UPDATE heads SET seq = ?2, hash = ?3, holder = ?4, lease_until = ?5 WHERE stream = ?1 AND seq = ?6 AND summary = ?7`;

export const selectUnconfirmed = `SELECT ${row('stream, summary')} FROM heads WHERE unconfirmed`;
const selectTotal = `SELECT ${row('committed_micros')} FROM meta`;
const selectStream = `SELECT ${row('1')} FROM heads WHERE stream = ?`;

/** A call into libsql costs more than a row does, so rows go in together. The cap bounds the prepared statements. */
const rowsPerInsert = 32;
const insertEvents = Array.from({ length: rowsPerInsert }, (_, index) => {
  const rows = Array(index + 1).fill(`(?, ?, ?, ?, ${formatVersion})`);
  return `INSERT INTO events (stream, seq, body, hash, writer_format) VALUES ${rows.join()}`;
});

/** Stores a batch in one transaction. A file of an older format is migrated in that same transaction. */
export function commit(connection: Connection, appends: readonly Append[]): AppendResult[] {
  const { results, hasPages } = connection.transaction(() => {
    migrate(connection);
    // The free pages are counted here, since a read of its own would lock the file again.
    return { results: store(connection, appends), hasPages: hasFreePages(connection) };
  });
  fillReserve(connection, hasPages);
  return results;
}

function store(connection: Connection, appends: readonly Append[]): AppendResult[] {
  const results = appends.map((append) => advanceHead(connection, append));
  const values: (string | number)[] = [];
  const stored = appends.filter((_, index) => results[index]?.status === 'committed');
  for (const { stream, entries } of stored) {
    for (const { seq, body, hash } of entries) values.push(stream, seq, body, hash);
  }
  for (let start = 0; start < values.length; start += 4 * rowsPerInsert) {
    const some = values.slice(start, start + 4 * rowsPerInsert);
    connection.run(insertEvents[some.length / 4 - 1] as string, some);
  }
  addMarks(connection, stored);
  return results;
}

function advanceHead(connection: Connection, { stream, entries, summary, lease, admission }: Append): AppendResult {
  const expected = (entries[0]?.seq ?? 0) - 1;
  const micros = summary?.committedMicros ?? 0;
  const refusal = expected === 0 && admission && refusalOf(admission, micros, otherRuns(connection));
  if (refusal) return connection.rows(selectStream, [stream]).length > 0 ? { status: 'conflict' } : refusal;
  const end = [stream, expected + entries.length, entries.at(-1)?.hash ?? ''];
  const hold = [lease?.holder ?? null, lease && Date.now() + lease.ttlMs];
  const text = summary && JSON.stringify(summary);
  if (expected > 0 && summary?.open && connection.run(moveHeadOnly, [...end, ...hold, expected, text]) > 0) {
    return { status: 'committed' };
  }
  const head = [...end, text, summary?.open ? 1 : 0, summary?.unconfirmedScopes.length ? 1 : 0, micros, ...hold];
  const changes = expected === 0 ? connection.run(insertHead, head) : connection.run(moveHead, [...head, expected]);
  return { status: changes > 0 ? 'committed' : 'conflict' };
}

function otherRuns(connection: Connection): OtherRuns {
  let unconfirmed: [stream: string, summary: string][] | undefined;
  return {
    unconfirmedIn(scope) {
      unconfirmed ??= connection.rows(selectUnconfirmed);
      return unconfirmed
        .filter(([, text]) => summaryOf(text, true).unconfirmedScopes.includes(scope))
        .map(([id]) => id);
    },
    committedMicros: () => connection.rows<[number]>(selectTotal)[0]?.[0] ?? 0,
  };
}
