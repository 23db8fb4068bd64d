import { CloseoutError } from '../../events/errors.js';
import type { Blobs } from '../store.js';
import type { InTransaction } from './append.js';

/** Options of `postgresStore`. */
export interface PostgresOptions {
  /** Where artifacts and output go. Every process must reach the same place. */
  readonly blobs: Blobs;
  /** The default is `closeout`. */
  readonly schema?: string;
  /** How long to wait for a connection or an answer. The default is 30 s. */
  readonly timeoutMs?: number;
  /** Joins the transaction of appends that leave a run open with no lease. The runs of its batch are locked meanwhile. */
  readonly inTransaction?: InTransaction;
  /** The server rolls a transaction back if this process is silent in it for so long. The default is 5 s. */
  readonly stallTimeoutMs?: number;
  /** Called after each commit of appends, with how many it held. */
  readonly onCommit?: (appends: number) => void;
}

/** The options that a queued store has too. */
export const sharedOptions = ['blobs', 'schema', 'timeoutMs', 'stallTimeoutMs', 'onCommit'] as const;

export type Settings = Required<Pick<PostgresOptions, 'schema' | 'timeoutMs' | 'stallTimeoutMs'>>;

export function settingsOf({
  blobs,
  schema = 'closeout',
  timeoutMs = 30_000,
  stallTimeoutMs = 5000,
}: PostgresOptions): Settings {
  if (!/^[a-z_][a-z0-9_]{0,62}$/.test(schema)) {
    throw new CloseoutError('bad-request', 'A schema name is 1 to 63 of a-z, 0-9 and _, and starts with no digit.');
  }
  if (typeof blobs === 'string') {
    throw new CloseoutError('bad-request', '"blobs" is text. Give it folderBlobs(path) or s3Blobs(options).');
  }
  return { schema, timeoutMs, stallTimeoutMs: Math.ceil(stallTimeoutMs) };
}
