import { refuseUnknown } from '../../events/errors.js';
import { type CopyTarget, copyStore } from '../copy.js';
import type { Append } from '../store.js';
import { openStore } from './open.js';
import { type PostgresOptions, sharedOptions } from './options.js';

export { folderBlobs } from '../blobs/folder.js';
export type { Copied, CopyTarget } from '../copy.js';
export type { InTransaction, Transaction } from './append.js';
export { copyStore, type PostgresOptions };

function needsDriver({ lease, summary }: Append): boolean {
  return lease === null && summary?.open === true;
}

/** A store in a PostgreSQL schema, which many machines can share. It connects on first use. */
export function postgresStore(url: string, options: PostgresOptions): CopyTarget {
  refuseUnknown('postgresStore', options, [...sharedOptions, 'inTransaction']);
  const { inTransaction } = options;
  return openStore(url, options, inTransaction && { run: inTransaction, wants: needsDriver });
}
