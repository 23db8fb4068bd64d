import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CloseoutError, refuseUnknown } from '../../events/errors.js';
import { type Backoff, backoffMs } from '../../util/backoff.js';
import { folderBlobs } from '../blobs/folder.js';
import { checkLimit, positionOf, storeClosed } from '../checks.js';
import { groupCommit, RolledBack } from '../group-commit.js';
import { answerable } from '../marks.js';
import { damagedStream, type HeadRow, headOf, type LogRow, pageOf } from '../rows.js';
import type { Blobs, Store } from '../store.js';
import { commit } from './append.js';
import type { Connection } from './connection.js';
import { codeOf, storeError } from './errors.js';
import { DatabaseFile } from './file.js';
import { formatOf } from './migrate.js';
import { headsQuery, queries } from './queries.js';
import { blobsBeside } from './reserve.js';

export { folderBlobs };

const lockBackoff: Backoff = { firstMs: 2, maxMs: 25, factor: 1.4, jitter: 1 };

/** Options of `sqliteStore`. */
export interface SqliteOptions {
  /** Where artifacts and output go. By default, the folder `PATH.blobs`. */
  readonly blobs?: Blobs;
  /** How long to wait for another process's lock. The default is 15 s. */
  readonly lockTimeoutMs?: number;
  /** Called after each commit of appends, with how many it held. */
  readonly onCommit?: (appends: number) => void;
}

/** A store in one SQLite file, which processes on one machine can share. It is made on first use. */
export function sqliteStore(path: string, options: SqliteOptions = {}): Store {
  refuseUnknown('sqliteStore', options, ['blobs', 'lockTimeoutMs', 'onCommit']);
  if (path === '' || path === ':memory:') {
    throw new CloseoutError('bad-request', 'A SQLite store needs the path of a file. For none, use memoryStore().');
  }
  const file = resolve(path);
  const { blobs = blobsBeside(file), lockTimeoutMs = 15_000, onCommit } = options;
  const database = new DatabaseFile(file);
  let state: 'open' | 'closing' | 'closed' = 'open';

  /** Waits for a lock here and not in SQLite, whose own wait would stop the event loop. */
  async function retrying<T>(work: (connection: Connection) => T): Promise<T> {
    const giveUpAt = performance.now() + lockTimeoutMs;
    for (let pauses = 0; state !== 'closed'; pauses++) {
      try {
        return database.use(work);
      } catch (error) {
        if (codeOf(error) === 'SQLITE_CONSTRAINT') throw new RolledBack('', { cause: damagedStream(error) });
        if (codeOf(error) !== 'SQLITE_BUSY' || performance.now() >= giveUpAt) throw storeError(file, error);
      }
      await sleep(backoffMs(lockBackoff, pauses, Math.random()));
    }
    throw storeClosed();
  }

  function use<T>(work: (connection: Connection) => T): Promise<T> {
    return state === 'open' ? retrying(work) : Promise.reject(storeClosed());
  }

  const rows = <Row>(sql: string, values: (string | number)[] = []): Promise<Row[]> => use((c) => c.rows(sql, values));
  const write = (sql: string, values: string[]): Promise<void> => use((c) => void c.run(sql, values));
  const commits = groupCommit((appends) => retrying((c) => commit(c, appends)), onCommit);

  return {
    async owner() {
      const [row] = await rows<[string]>(queries.owner);
      if (!row)
        throw new CloseoutError('damaged', `The store ${file} has lost its owner id. Restore it from a backup.`);
      return row[0];
    },
    append: commits.append,
    async read(stream, afterSeq = 0, limit = -1) {
      const entries = await rows<[number, string, string]>(queries.read, [stream, afterSeq, limit]);
      return entries.map(([seq, body, hash]) => ({ seq, body, hash }));
    },
    head: async (stream) => (await rows<HeadRow>(queries.head, [Date.now(), stream])).map(headOf)[0] ?? null,
    async heads(query) {
      checkLimit(query.limit);
      const asked = await answerable(query, () => use(formatOf));
      return (await rows<HeadRow>(...headsQuery(asked))).map(headOf);
    },
    headless: async () => (await rows<[string]>(queries.headless)).flat(),
    async scan(cursor, limit) {
      checkLimit(limit);
      return pageOf(await rows<LogRow>(queries.scan, [positionOf(cursor), limit]), cursor);
    },
    renew: ({ holder, ttlMs }) =>
      use((c) =>
        c.transaction(() => {
          c.run(queries.forgetRenewals, [Date.now()]);
          c.run(queries.renew, [holder, Date.now() + ttlMs]);
        }),
      ),
    release: (stream, holder) => write(queries.release, [stream, holder]),
    requestCancel: (runId) => write(queries.requestCancel, [runId]),
    cancelRequests: async (holder) => (await rows<[string]>(queries.cancelRequests, [holder])).flat(),
    blobs,
    async close() {
      if (state === 'open') state = 'closing';
      await commits.close();
      if (state === 'closed') return;
      state = 'closed';
      database.close();
    },
  };
}
