import type { ClientBase } from 'pg';
import { CloseoutError } from '../../events/errors.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import { RolledBack } from '../group-commit.js';
import { marksOf } from '../marks.js';
import { damagedStream } from '../rows.js';
import type { Append, AppendResult } from '../store.js';
import { unavailable } from './connections.js';
import { budgetTaken, oldWriter } from './format-2.js';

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
      return await (hook && appends.some(hook.wants)
        ? callWithHook(client, s, appends, hook)
        : call(client, s, appends));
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
  await client.query('BEGIN');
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

async function call(client: ClientBase, s: string, appends: readonly Append[]): Promise<AppendResult[]> {
  const entries = appends.flatMap((append) => append.entries);
  const values = [
    JSON.stringify(appends.map(headRecord)),
    `{${appends.flatMap((append, index) => append.entries.map(() => index + 1))}}`,
    `{${entries.map(({ seq }) => seq)}}`,
    textArray(entries.map(({ body }) => body)),
    textArray(entries.map(({ hash }) => hash)),
  ];
  const text = `SELECT refused, result FROM ${s}.append($1, $2, $3, $4, $5)`;
  const { rows } = await client
    .query<{ refused: number; result: AppendResult }>({ name: 'closeout-append', text, values })
    .catch((error) => {
      if (error.code === oldWriter) throw new CloseoutError('store-too-new', `${error.message}.`);
      throw error.code === uniqueViolation ? new RolledBack('', { cause: damagedStream(error) }) : error;
    });
  const results = appends.map((): AppendResult => ({ status: 'committed' }));
  for (const { refused, result } of rows) results[refused - 1] = result;
  return results;
}

function headRecord({ stream, entries, summary, lease, admission }: Append, index: number): object {
  const marks = entries.flatMap(marksOf);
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
