import type { ClientBase } from 'pg';
import { formatVersion } from '../../events/event.js';
import { checkLimit, isStorable, positionOf, storeClosed } from '../checks.js';
import type { CopyTarget } from '../copy.js';
import { groupCommit } from '../group-commit.js';
import { answerable } from '../marks.js';
import { type HeadRow, headOf, pageOf } from '../rows.js';
import { commit, type Hook } from './append.js';
import { type Connections, checkUrl, connections, stallSetting } from './connections.js';
import { lockWriters } from './format-1.js';
import { formatSetting } from './format-2.js';
import { formatOf, migrate } from './migrate.js';
import { type PostgresOptions, settingsOf } from './options.js';
import { headsQuery, plannerSettings, queries } from './queries.js';
import { logReader } from './scan.js';

/** The store behind `postgresStore` and `queuedStore`, which differ in their hook. */
export function openStore(url: string, options: PostgresOptions, hook: Hook | undefined): CopyTarget {
  const { blobs, onCommit } = options;
  const { schema, timeoutMs, stallTimeoutMs } = settingsOf(options);
  checkUrl(url);
  const s = `"${schema}"`;
  const config = { connectionString: url, connectionTimeoutMillis: timeoutMs, query_timeout: timeoutMs };
  const settings = `${stallSetting(stallTimeoutMs)}; ${plannerSettings}`;
  // A commit and a renewal have a connection each, so that neither queues behind a crowd of reads.
  const urgent = connections({ ...config, max: 2 }, `${settings}; SET ${formatSetting} = ${formatVersion}`);
  const general = connections({ ...config, max: 4 }, settings);
  const underWay = new Set<Promise<unknown>>();
  const migrated = new Map<number, Promise<void>>();
  let closed: Promise<void> | undefined;

  /** Only an append needs the current format, so that a store of an older one is read without being changed. */
  async function connected<T>(pool: Connections, work: (client: ClientBase) => Promise<T>, format = 1): Promise<T> {
    const ready =
      migrated.get(format) ??
      pool
        .use((client) => migrate(client, schema, format))
        .catch((error) => {
          migrated.delete(format);
          throw error;
        });
    migrated.set(format, ready);
    await ready;
    return pool.use(work);
  }

  function use<T>(pool: Connections, work: (client: ClientBase) => Promise<T>): Promise<T> {
    if (closed) return Promise.reject(storeClosed());
    const call = connected(pool, work).finally(() => underWay.delete(call));
    underWay.add(call);
    return call;
  }

  /** A statement with a `name` is planned once for each connection, which takes longer than running it. */
  function rows<Row extends unknown[]>(text: string, values: unknown[] = [], name?: string): Promise<Row[]> {
    // The server takes a NUL for an error, and no stored name has one.
    const matchesNothing = values.some((value) => typeof value === 'string' && !isStorable(value));
    return use(general, async (c) =>
      matchesNothing ? [] : (await c.query<Row>({ name, text, values, rowMode: 'array' })).rows,
    );
  }

  const commits = groupCommit(
    (appends) => connected(urgent, (c) => commit(c, s, appends, hook), formatVersion),
    onCommit,
  );
  const readLog = logReader(rows, s, stallTimeoutMs);

  return {
    owner: async () => String(await rows<[string]>(queries.owner(s))),
    adoptOwner: (owner) =>
      use(urgent, async (client) => {
        // One message is one transaction, so the lock is not held across a round trip.
        const adopt = queries.adoptOwner(s).replaceAll('$1', () => client.escapeLiteral(owner));
        return [await client.query(`SELECT ${lockWriters(s)}; ${adopt}`)].flat().at(-1)?.rowCount === 1;
      }),
    append: commits.append,
    async read(stream, afterSeq = 0, limit) {
      const entries = await rows<[number, string, string]>(queries.read(s), [stream, afterSeq, limit ?? null], 'read');
      return entries.map(([seq, body, hash]) => ({ seq, body, hash }));
    },
    head: async (stream) => (await rows<HeadRow>(queries.head(s), [stream], 'head')).map(headOf)[0] ?? null,
    async heads(query) {
      checkLimit(query.limit);
      const asked = await answerable(query, () => use(general, (client) => formatOf(client, schema)));
      return (await rows<HeadRow>(...headsQuery(s, asked))).map(headOf);
    },
    headless: async () => (await rows<[string]>(queries.headless(s))).flat(),
    async scan(cursor, limit) {
      checkLimit(limit);
      return pageOf(await readLog(positionOf(cursor), limit), cursor);
    },
    renew: ({ holder, ttlMs }) =>
      use(urgent, async (client) => {
        await client.query(queries.renew(s), [holder, ttlMs]);
        await client.query(queries.forgetRenewals(s));
      }),
    release: async (stream, holder) => void (await rows(queries.release(s), [stream, holder])),
    requestCancel: async (runId) => void (await rows(queries.requestCancel(s), [runId])),
    cancelRequests: async (holder) =>
      (await rows<[string]>(queries.cancelRequests(s), [holder], 'cancelRequests')).flat(),
    blobs,
    close() {
      closed ??= Promise.allSettled([commits.close(), ...underWay]).then(async () => {
        await Promise.all([urgent.end(), general.end()]);
      });
      return closed;
    },
  };
}
