import type { ClientBase } from 'pg';
import { CloseoutError } from '../../events/errors.js';
import { formatVersion } from '../../events/event.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import { tooNew } from '../rows.js';
import { format1, lockWriters } from './format-1.js';
import { format2 } from './format-2.js';
import { markOldRuns } from './marks.js';

const insufficientPrivilege = '42501';

/** The statements that bring a schema from each format to the next. */
export function migrations(s: string): readonly string[] {
  return [format1(s), format2(s)];
}

/** Brings the schema to the current format, unless it has the format `atLeast` or a later one. Then it is only read. */
export async function migrate(client: ClientBase, schema: string, atLeast: number): Promise<void> {
  const s = `"${schema}"`;
  if ((await formatOf(client, schema)) >= atLeast) return;
  await client.query(`BEGIN; SELECT ${lockWriters(s)}`);
  // The format is read again under the lock, since another process may have migrated meanwhile.
  const found = await formatOf(client, schema);
  // CREATE SCHEMA IF NOT EXISTS needs a right on the database that the owner of a ready-made schema may lack.
  const { rowCount } = await client.query('SELECT FROM pg_namespace WHERE nspname = $1', [schema]);
  const steps = [...(rowCount ? [] : [`CREATE SCHEMA ${s};`]), ...migrations(s).slice(found)];
  try {
    await client.query(steps.join('\n'));
    if (found === 1) await markOldRuns(client, s);
    await client.query(`UPDATE ${s}.meta SET format = ${formatVersion}; COMMIT`);
  } catch (error) {
    if (found === 0 || !hasCode(error, insufficientPrivilege)) throw error;
    const what = `The store in the schema ${schema} has format ${found}, and this role may not migrate it: ${messageOf(error)}.`;
    throw new CloseoutError('store-unavailable', `${what} Start one run as the role that owns the schema.`);
  }
}

export async function formatOf(client: ClientBase, schema: string): Promise<number> {
  const { rows } = await client.query<{ encoding: string; made: boolean }>(
    `SELECT current_setting('server_encoding') AS encoding,
      EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'meta') AS made`,
    [schema],
  );
  if (rows[0]?.encoding !== 'UTF8') {
    const message = `The database's encoding is ${rows[0]?.encoding}. Use one created with ENCODING 'UTF8'.`;
    throw new CloseoutError('store-unavailable', message);
  }
  if (!rows[0].made) return 0;
  const found = (await client.query<{ format: number }>(`SELECT format FROM "${schema}".meta`)).rows[0]?.format ?? 0;
  if (found > formatVersion) throw tooNew(`in the schema ${schema}`, found);
  return found;
}
