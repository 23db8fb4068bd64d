import { randomBytes } from 'node:crypto';
import { appendFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { hasCode } from '../../util/has-code.js';
import { folderBlobs } from '../blobs/folder.js';
import { isNearlyFull } from '../full-disk.js';
import type { Blobs } from '../store.js';
import { type Connection, row } from './connection.js';

/*
 * A task can fill the disk, and the delete that frees it must be logged first. So a store keeps room in three places.
 * Two lie inside files that it already has, where a task that goes on writing cannot take them: free pages in the
 * database, and the length of the write-ahead log, which is used again from its start after a checkpoint. The third is
 * a file to delete, for whatever needs new blocks.
 */

/** The least that is kept in free pages, and the size of the file. A run's teardown takes about 10 kB. */
const reserveBytes = 512 * 1024;
/** A commit takes about 30 kB of the write-ahead log. */
const walBytes = 256 * 1024;

const selectOpenRun = `SELECT ${row('1')} FROM heads WHERE open LIMIT 1`;

const fileOf = (path: string): string => `${path}.reserve`;

export function hasFreePages(connection: Connection): boolean {
  return connection.pragma('freelist_count') * connection.pageBytes >= reserveBytes;
}

/** Makes up what the reserve lacks, if the disk has room. It never throws, since it follows a commit that stands. */
export function fillReserve(connection: Connection, hasPages: boolean): void {
  try {
    fill(connection, hasPages);
  } catch {
    // The next commit tries again.
  }
}

function fill(connection: Connection, hasPages: boolean): void {
  const { path } = connection;
  const hasFile = statSync(fileOf(path), { throwIfNoEntry: false })?.size === reserveBytes;
  if ((hasFile && hasPages) || isNearlyFull(dirname(path))) return;
  // Zeros would take no room on a file system that compresses.
  if (!hasFile) writeFileSync(fileOf(path), randomBytes(reserveBytes), { mode: 0o600 });
  if (hasPages) return;
  connection.transaction(() =>
    connection.exec(`CREATE TABLE reserve AS SELECT zeroblob(${2 * reserveBytes}); DROP TABLE reserve`),
  );
  // The new pages have their place on the disk only once they are in the database's own file.
  rewindLog(connection);
}

/** Copies the write-ahead log into the database, so that the next commit overwrites it and does not lengthen it. */
export function rewindLog(connection: Connection): void {
  connection.exec('PRAGMA wal_checkpoint(RESTART)');
}

export function giveUpFile(path: string): void {
  rmSync(fileOf(path), { force: true });
}

/** Leaves the database's file whole by itself, for a copy, and leaves room in the log for the runs that are open. */
export function settleLog(connection: Connection): void {
  const { path } = connection;
  rewindLog(connection);
  if (isNearlyFull(dirname(path))) return;
  connection.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  if (connection.rows(selectOpenRun).length === 0) return;
  // SQLite takes zeros for the end of the log, and the write lock keeps other processes from adding to it meanwhile.
  connection.transaction(() => {
    if (statSync(`${path}-wal`).size < walBytes) appendFileSync(`${path}-wal`, Buffer.alloc(walBytes));
  });
}

/** The bytes beside a store. When they find the disk full they get the reserve's file, which the log can do without. */
export function blobsBeside(path: string): Blobs {
  const blobs = folderBlobs(`${path}.blobs`);
  function giveUpIfFull(error: Error): void {
    if (!hasCode(error.cause, 'ENOSPC')) throw error;
    giveUpFile(path);
  }
  return {
    ...blobs,
    // A stream cannot be read twice, so the room is for the caller's next try.
    put: (runId, bytes) =>
      blobs.put(runId, bytes).catch((error: Error) => {
        giveUpIfFull(error);
        throw error;
      }),
    putOutput: (runId, bytes) =>
      blobs.putOutput(runId, bytes).catch((error: Error) => {
        giveUpIfFull(error);
        return blobs.putOutput(runId, bytes);
      }),
  };
}
