import { randomUUID } from 'node:crypto';
import { CloseoutError } from '../../events/errors.js';
import { formatVersion } from '../../events/event.js';
import { tooNew } from '../rows.js';
import { type Connection, row } from './connection.js';
import { markOldRuns } from './marks.js';
import { applicationId, migrations } from './schema.js';

/** The file's format, or 0 if it is empty. Throws unless this version can read it. */
export function formatOf(connection: Connection): number {
  const facts = row('application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)');
  const sql = `SELECT ${facts} FROM pragma_application_id, pragma_user_version`;
  const [id, version = 0, hasObjects] = connection.rows<number[]>(sql)[0] ?? [];
  if (id === 0 && version === 0 && !hasObjects) return 0;
  if (id !== applicationId) {
    const message = `${connection.path} is another program's database. Choose another path.`;
    throw new CloseoutError('store-unavailable', message);
  }
  if (version > formatVersion) throw tooNew(connection.path, version);
  return version;
}

/** Brings the file to the current format. Call it in a transaction, so that no other process migrates meanwhile. */
export function migrate(connection: Connection): void {
  if (connection.pragma('user_version') === formatVersion) return;
  const found = formatOf(connection);
  connection.exec(`${migrations.slice(found).join('')} PRAGMA user_version = ${formatVersion}`);
  if (found === 0) connection.run('INSERT INTO meta (owner, committed_micros) VALUES (?, 0)', [randomUUID()]);
  if (found === 1) markOldRuns(connection);
}
