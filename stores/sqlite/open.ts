import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { Connection } from './connection.js';
import { formatOf, migrate } from './migrate.js';

/**
 * Opens the file, and makes it if need be. It may throw SQLITE_BUSY, and can then be called again. An `exclusive`
 * connection keeps the log's index in memory, so it needs no room on the disk, and it locks other processes out.
 */
export function open(path: string, exclusive: boolean): Connection {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  createPrivately(path);
  if (!exclusive && existsSync(`${path}-wal`)) {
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
    if (exclusive) connection.exec('PRAGMA locking_mode = EXCLUSIVE');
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

/** Lets other processes in again. Closing does not, until libsql's statements are collected. */
export function unlock(connection: Connection): void {
  // The locking mode is fixed for as long as the log is in use, and the lock goes only with the next read.
  connection.exec('PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL; PRAGMA user_version');
}

/** Never opens a file that exists: closing it would drop every lock that this process has on it. */
function createPrivately(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}
