import pg from 'pg';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { RolledBack } from '../group-commit.js';
import { tlsAdvice } from './tls-advice.js';

export interface Connections {
  /** Lends a connection. If `work` throws, the connection is ended, and so is any transaction that it had open. */
  use<T>(work: (client: pg.ClientBase) => Promise<T>): Promise<T>;
  end(): Promise<void>;
}

/**
 * Settings for every connection, since a server's defaults may be anything. A check that follows a lock needs a new
 * snapshot for each statement.
 */
const alwaysSet = `
  SET default_transaction_isolation = 'read committed';
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';`;

/** Has the server roll back a transaction in which this process is silent for so long. */
export function stallSetting(stallTimeoutMs: number): string {
  return `SET idle_in_transaction_session_timeout = ${stallTimeoutMs}`;
}

export function connections(config: pg.PoolConfig, settings: string): Connections {
  const pool = new pg.Pool({
    ...config,
    keepAlive: true,
    allowExitOnIdle: true,
    fallback_application_name: 'closeout',
  });
  const prepared = new WeakSet<pg.ClientBase>();
  // A restart of the database breaks connections between queries. Unheard, these events would end the process.
  pool.on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));

  return {
    async use(work) {
      let client: pg.PoolClient | undefined;
      try {
        client = await pool.connect();
        if (!prepared.has(client)) await client.query(alwaysSet + settings);
        prepared.add(client);
        const result = await work(client);
        client.release();
        return result;
      } catch (error) {
        client?.release(true);
        throw error instanceof CloseoutError || error instanceof RolledBack ? error : unavailable(error);
      }
    },
    end: () => pool.end(),
  };
}

/**
 * The error for a database that cannot be used. It carries no cause, since the driver's errors can hold the connection
 * and its password.
 */
export function unavailable(error: unknown, note = ''): CloseoutError {
  // A host with several addresses fails with an AggregateError, which has no message of its own.
  const reason = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  const advice = tlsAdvice(error) ?? 'Check the URL, and that the database is up, writable and has room.';
  return new CloseoutError('store-unavailable', `Cannot use the PostgreSQL store: ${reason}. ${note}${advice}`);
}

/** A raw `/`, `?` or `#` in a password makes parts of it the port and the database, which errors do show. */
export function checkUrl(url: string): void {
  if (/^postgres(ql)?:\/\/[^/?#]*([/?#][^@]*)?$/.test(url)) return;
  const advice =
    'Write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any / ? # or @ in a part.';
  throw new CloseoutError('bad-request', `The PostgreSQL URL is not valid. ${advice}`);
}
