import type { ClientBase, QueryConfig, QueryResult } from 'pg';
import { CloseoutError } from '../../events/errors.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import { RolledBack } from '../group-commit.js';
import { marksOf } from '../marks.js';
import { damagedStream } from '../rows.js';
import type { Append, AppendResult } from '../store.js';
import { unavailable } from './connections.js';
import { budgetTaken, oldWriter } from './format-2.js';
import { queries, usualPlanner } from './queries.js';

/** The connection of an open transaction: a `pg` client. */
export interface Transaction {
  query(text: string, values?: unknown[]): Promise<{ rows: Record<string, unknown>[] }>;
}

/** Gets the stored appends that leave a run open with no driver. What it writes commits with them, or nothing does. */
export type InTransaction = (client: Transaction, appends: readonly Append[]) => Promise<void>;

/** A hook, and the appends that it is for. */
export interface Hook {
  readonly run: InTransaction;
  wants(append: Append): boolean;
}

const uniqueViolation = '23505';
const deadlock = '40P01';
/** The second try refuses what no longer fits. A third is needed only if the budget was freed and taken again. */
const mostTries = 20;

/** Stores a batch in one transaction, which is one round trip unless the hook has a part in it. */
export async function commit(
  client: ClientBase,
  s: string,
  appends: readonly Append[],
  hook: Hook | undefined,
): Promise<AppendResult[]> {
  for (let tries = 1; ; tries++) {
    try {
      if (hook && appends.some(hook.wants)) return await callWithHook(client, s, appends, hook);
      const lone = appends.length === 1 ? appends[0] : undefined;
      if (lone && isPlain(lone) && (await storePlain(client, s, lone))) return [{ status: 'committed' }];
      return await call(client, s, appends);
    } catch (error) {
      if (!hasCode(error, budgetTaken) || tries === mostTries) throw failureOf(error);
    }
  }
}

function failureOf(error: unknown): Error {
  if (error instanceof RolledBack || error instanceof CloseoutError) return error;
  if (hasCode(error, deadlock) || hasCode(error, budgetTaken)) {
    return new RolledBack('', { cause: unavailable(error, 'Nothing was appended. ') });
  }
  return unavailable(error, 'The append may or may not have been stored. ');
}

async function callWithHook(
  client: ClientBase,
  s: string,
  appends: readonly Append[],
  hook: Hook,
): Promise<AppendResult[]> {
  await client.query(`BEGIN; ${usualPlanner}`);
  const results = await call(client, s, appends);
  const stored = appends.filter((append, index) => hook.wants(append) && results[index]?.status === 'committed');
  try {
    if (stored.length > 0) await hook.run(client, stored);
  } catch (error) {
    // If the rollback fails too, the connection is to blame, so the appends are not tried again one by one.
    await client.query('ROLLBACK');
    throw hookFailed(error);
  }
  // After a failed query that the hook caught, COMMIT rolls back and reports no error.
  if ((await client.query('COMMIT')).command !== 'COMMIT') throw hookFailed('one of its queries failed');
  return results;
}

function hookFailed(cause: unknown): RolledBack {
  const message = `The inTransaction hook failed, so nothing was appended: ${messageOf(cause)}`;
  return new RolledBack('', { cause: new CloseoutError('store-unavailable', message, { cause }) });
}

function write<Row extends object>(client: ClientBase, query: QueryConfig): Promise<QueryResult<Row>> {
  return client.query<Row>(query).catch((error) => {
    if (error.code === oldWriter) throw new CloseoutError('store-too-new', `${error.message}.`);
    throw error.code === uniqueViolation ? new RolledBack('', { cause: damagedStream(error) }) : error;
  });
}

async function call(client: ClientBase, s: string, appends: readonly Append[]): Promise<AppendResult[]> {
  const [appendOf, seqs, bodies, hashes]: [number[], number[], string[], string[]] = [[], [], [], []];
  for (const [index, { entries }] of appends.entries()) {
    for (const { seq, body, hash } of entries) {
      appendOf.push(index + 1);
      seqs.push(seq);
      bodies.push(body);
      hashes.push(hash);
    }
  }
  const heads = JSON.stringify(appends.map(headRecord));
  const { rows } = await write<{ refused: number; result: AppendResult }>(client, {
    name: 'closeout-append',
    text: `SELECT refused, result FROM ${s}.append($1, $2, $3, $4, $5)`,
    values: [heads, `{${appendOf}}`, `{${seqs}}`, textArray(bodies), textArray(hashes)],
  });
  const results = appends.map((): AppendResult => ({ status: 'committed' }));
  for (const { refused, result } of rows) results[refused - 1] = result;
  return results;
}

/** Whether an append is likely to change nothing but its own run's head: no admission, no index and no total. */
function isPlain({ entries, summary }: Append): boolean {
  const mayChangeTotal = summary?.open === false && summary.committedMicros !== 0;
  return entries[0]?.seq !== 1 && !mayChangeTotal && marksOf(entries).length === 0;
}

/**
 * Stores a lone, plain append in one statement, which takes the server a third less time than the function. False if
 * it has changed nothing, since the head has moved or the total would.
 */
async function storePlain(client: ClientBase, s: string, append: Append): Promise<boolean> {
  const { stream, entries, summary, lease } = append;
  const { rowCount } = await write(client, {
    name: 'closeout-append-plain',
    text: queries.appendPlain(s),
    values: [
      stream,
      entries[0]?.seq,
      textArray(entries.map(({ body }) => body)),
      textArray(entries.map(({ hash }) => hash)),
      summary && JSON.stringify(summary),
      summary?.open ?? false,
      summary?.unconfirmedScopes.length ? summary.unconfirmedScopes : null,
      summary?.committedMicros ?? 0,
      lease?.holder,
      lease?.ttlMs,
    ],
  });
  return rowCount !== 0;
}

function headRecord({ stream, entries, summary, lease, admission }: Append, index: number): object {
  const marks = marksOf(entries);
  return {
    n: index + 1,
    stream,
    expected: (entries[0]?.seq ?? 0) - 1,
    seq: entries.at(-1)?.seq,
    hash: entries.at(-1)?.hash,
    summary: summary && JSON.stringify(summary),
    open: summary?.open ?? false,
    unconfirmed: summary?.unconfirmedScopes.length ? summary.unconfirmedScopes : undefined,
    micros: summary?.committedMicros ?? 0,
    holder: lease?.holder,
    ttl_ms: lease?.ttlMs,
    scopes: admission?.scopes,
    max_unconfirmed: admission?.maxUnconfirmed,
    budget_micros: admission?.budgetMicros,
    marks: marks.length > 0 ? marks : undefined,
  };
}

/** A `text[]` in PostgreSQL's binary form. The text form has both ends escape every quote of every body. */
function textArray(items: readonly string[]): Buffer {
  const [dimensions, hasNulls, textType, lowerBound] = [1, 0, 25, 1];
  const header = [dimensions, hasNulls, textType, items.length, lowerBound];
  const buffer = Buffer.allocUnsafe(
    items.reduce((size, item) => size + 4 + Buffer.byteLength(item), 4 * header.length),
  );
  let offset = 0;
  for (const field of header) offset = buffer.writeInt32BE(field, offset);
  for (const item of items) {
    const length = buffer.write(item, offset + 4);
    offset = buffer.writeInt32BE(length, offset) + length;
  }
  return buffer;
}
