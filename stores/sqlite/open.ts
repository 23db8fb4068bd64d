import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CloseoutError } from '../../events/errors.js';
import { format, tooNew } from '../rows.js';
import { Connection, row } from './connection.js';
import { applicationId, schema } from './schema.js';

/** Opens the file, and makes it if need be. It may throw SQLITE_BUSY, and can then be called again. */
export function open(path: string): Connection {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  createPrivately(path);
  if (existsSync(`${path}-wal`)) {
    // Closing a writable connection folds the write-ahead log into the file, which a refused store must be spared.
    const reader = new Connection(`${pathToFileURL(path).href}?mode=ro`);
    try {
      isEmpty(reader, path);
    } finally {
      reader.close();
    }
  }
  const connection = new Connection(path);
  try {
    const empty = isEmpty(connection, path);
    connection.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY');
    connection.exec('PRAGMA journal_mode = WAL');
    if (empty) connection.transaction(() => create(connection, path));
    return connection;
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** Never opens a file that exists: closing it would drop every lock that this process has on it. */
function createPrivately(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}

/** Throws unless the database is empty or a store that this version can read. */
function isEmpty(connection: Connection, path: string): boolean {
  const facts = row('application_id, user_version, (SELECT count(*) FROM sqlite_schema)');
  const sql = `SELECT ${facts} FROM pragma_application_id, pragma_user_version`;
  const [id, version = 0, objects] = connection.rows<number[]>(sql)[0] ?? [];
  if (id === 0 && version === 0 && objects === 0) return true;
  if (id !== applicationId) {
    throw new CloseoutError('store-unavailable', `${path} is another program's database. Choose another path.`);
  }
  if (version > format) throw tooNew(path, version);
  return false;
}

function create(connection: Connection, path: string): void {
  // Another process may have created the tables before this one got the lock.
  if (!isEmpty(connection, path)) return;
  connection.exec(schema);
  connection.run('INSERT INTO meta (owner, committed_micros) VALUES (?, 0)', [randomUUID()]);
}
