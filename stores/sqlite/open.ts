import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Connection } from './connection.js';
import { formatOf, migrate } from './migrate.js';

/** Opens the file, and makes it if need be. It may throw SQLITE_BUSY, and can then be called again. */
export function open(path: string): Connection {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  createPrivately(path);
  if (existsSync(`${path}-wal`)) {
    // Closing a writable connection folds the write-ahead log into the file, which a refused store must be spared.
    const reader = new Connection(path, { readOnly: true });
    try {
      formatOf(reader);
    } finally {
      reader.close();
    }
  }
  const connection = new Connection(path);
  try {
    const empty = formatOf(connection) === 0;
    connection.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY');
    connection.exec('PRAGMA journal_mode = WAL');
    if (empty) connection.transaction(() => migrate(connection));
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
