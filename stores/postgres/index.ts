import type { ClientBase } from 'pg';
import { CloseoutError } from '../../events/errors.js';
import { checkLimit, isStorable, positionOf, storeClosed } from '../checks.js';
import { type CopyTarget, copyStore } from '../copy.js';
import { groupCommit } from '../group-commit.js';
import { type HeadRow, headOf, type LogRow, pageOf } from '../rows.js';
import type { Blobs } from '../store.js';
import { commit, type InTransaction } from './append.js';
import { type Connections, checkUrl, connections } from './connections.js';
import { migrate } from './migrate.js';
import { headsQuery, plannerSettings, queries } from './queries.js';
import { takeTurn } from './schema.js';

export { folderBlobs } from '../blobs/folder.js';
export { copyStore };

/** Options of `postgresStore`. */
export interface PostgresOptions {
  /** Where artifacts and output go. Every process must reach the same place. */
  readonly blobs: Blobs;
  /** The default is `closeout`. */
  readonly schema?: string;
  /** How long to wait for a connection or an answer. The default is 30 s. */
  readonly timeoutMs?: number;
  /** Joins the transaction of appends that leave a run open with no lease. Other writers wait meanwhile. */
  readonly inTransaction?: InTransaction;
  /** The server rolls a transaction back if this process is silent in it for so long. The default is 5 s. */
  readonly stallTimeoutMs?: number;
  /** Called after each commit of appends, with how many it held. */
  readonly onCommit?: (appends: number) => void;
}

/** A store in a PostgreSQL schema, which many machines can share. It connects and migrates on first use. */
export function postgresStore(url: string, options: PostgresOptions): CopyTarget {
  const { blobs, schema = 'closeout', timeoutMs = 30_000, stallTimeoutMs = 5000, inTransaction, onCommit } = options;
  checkUrl(url);
  if (!/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) {
    throw new CloseoutError('bad-request', 'A schema name is 1 to 63 of a-z, 0-9 and _, and starts with no digit.');
  }
  const s = `"${schema}"`;
  const config = { connectionString: url, connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs };
  const stallSetting = `SET idle_in_transaction_session_timeout = ${Math.ceil(stallTimeoutMs)}`;
  // A commit and a renewal have a connection each, so that neither queues behind a crowd of reads.
  const urgent = connections({ ...config, max: 2 }, stallSetting);
  const general = connections({ ...config, max: 4 }, `${stallSetting}; ${plannerSettings}`);
  const underWay = new Set<Promise<unknown>>();
  let migrated: Promise<void> | undefined;
  let closed: Promise<void> | undefined;

  async function connected<T>(pool: Connections, work: (client: ClientBase) => Promise<T>): Promise<T> {
    migrated ??= pool
      .use((client) => migrate(client, schema))
      .catch((error) => {
        migrated = undefined;
        throw error;
      });
    await migrated;
    return pool.use(work);
  }

  function use<T>(pool: Connections, work: (client: ClientBase) => Promise<T>): Promise<T> {
    if (closed) return Promise.reject(storeClosed());
    const call = connected(pool, work).finally(() => underWay.delete(call));
    underWay.add(call);
    return call;
  }

  function rows<Row extends unknown[]>(text: string, values: unknown[] = []): Promise<Row[]> {
    // The server takes a NUL for an error, and no stored name has one.
    const matchesNothing = values.some((value) => typeof value === 'string' && !isStorable(value));
    return use(general, async (c) =>
      matchesNothing ? [] : (await c.query<Row>({ text, values, rowMode: 'array' })).rows,
    );
  }

  const commits = groupCommit((appends) => connected(urgent, (c) => commit(c, s, appends, inTransaction)), onCommit);

  return {
    owner: async () => String(await rows<[string]>(queries.owner(s))),
    adoptOwner: (owner) =>
      use(urgent, async (client) => {
        await client.query(`BEGIN; SELECT ${takeTurn(s)}`);
        const { rowCount } = await client.query(queries.adoptOwner(s), [owner]);
        await client.query('COMMIT');
        return rowCount === 1;
      }),
    append: commits.append,
    async read(stream, afterSeq = 0) {
      const entries = await rows<[number, string, string]>(queries.read(s), [stream, afterSeq]);
      return entries.map(([seq, body, hash]) => ({ seq, body, hash }));
    },
    head: async (stream) => (await rows<HeadRow>(queries.head(s), [stream])).map(headOf)[0] ?? null,
    async heads(query) {
      checkLimit(query.limit);
      return (await rows<HeadRow>(...headsQuery(s, query))).map(headOf);
    },
    headless: async () => (await rows<[string]>(queries.headless(s))).flat(),
    async scan(cursor, limit) {
      checkLimit(limit);
      return pageOf(await rows<LogRow>(queries.scan(s), [positionOf(cursor), limit]), cursor);
    },
    renew: ({ holder, ttlMs }) =>
      use(urgent, async (client) => {
        await client.query(queries.renew(s), [holder, ttlMs]);
        await client.query(queries.forgetRenewals(s));
      }),
    release: async (stream, holder) => void (await rows(queries.release(s), [stream, holder])),
    requestCancel: async (runId) => void (await rows(queries.requestCancel(s), [runId])),
    cancelRequests: async (holder) => (await rows<[string]>(queries.cancelRequests(s), [holder])).flat(),
    blobs,
    close() {
      closed ??= Promise.allSettled([commits.close(), ...underWay]).then(async () => {
        await Promise.all([urgent.end(), general.end()]);
      });
      return closed;
    },
  };
}
