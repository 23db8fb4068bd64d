import { statSync } from 'node:fs';
import { join } from 'node:path';
import { stateHome } from '../backends/state-home.js';
import type { CopyTarget } from '../stores/copy.js';
import type { QueuedStore } from '../stores/queue.js';
import type { Blobs, Store } from '../stores/store.js';
import { hasScheme, shownPlace } from './advice.js';
import type { Config } from './config.js';
import { badUsage, withPeers } from './failures.js';
import type { CommonFlags } from './flags/run.js';

export function isPostgres(place: string): boolean {
  return /^postgres(ql)?:\/\//.test(place);
}

/** The path or URL that the caller named for the store, if any. */
export function namedStore(flags: CommonFlags): string | undefined {
  return flags.store ?? (process.env.CLOSEOUT_STORE || undefined);
}

export function namedBlobs(flags: CommonFlags): string | undefined {
  return flags.blobs ?? (process.env.CLOSEOUT_BLOBS || undefined);
}

async function openBucket(place: string): Promise<Blobs> {
  const { env } = process;
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!accessKeyId || !secretAccessKey) throw badUsage('For s3://, set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.');
  const [bucket = '', ...prefix] = place.slice('s3://'.length).split('/');
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1';
  const endpoint = env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || `https://s3.${region}.amazonaws.com`;
  const credentials = { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN || undefined };
  const { s3Blobs } = await import('../stores/s3/index.js');
  return s3Blobs({ endpoint, region, bucket, prefix: prefix.join('/'), credentials });
}

/** This folder also serves PostgreSQL on a single machine. */
const defaultBlobs = (): string => join(stateHome(), 'closeout.db.blobs');

/** Opens the storage for artifacts and output. */
export async function openBlobs(place = defaultBlobs()): Promise<Blobs> {
  if (place.startsWith('s3://')) return openBucket(place);
  if (hasScheme(place)) throw badUsage('Artifacts go to a folder or to s3://bucket/prefix.');
  return (await import('../stores/blobs/folder.js')).folderBlobs(place);
}

/** The path or URL of the store. */
export function storePlace(flags: CommonFlags): string {
  return namedStore(flags) ?? join(stateHome(), 'closeout.db');
}

/** Where a command looks for artifacts and output, in words for a message. */
export function bytesPlace(flags: CommonFlags, config: Config): string {
  if (config.options.store && namedStore(flags) === undefined) return "the config's store";
  const store = storePlace(flags);
  return shownPlace(namedBlobs(flags) ?? (isPostgres(store) ? defaultBlobs() : `${store}.blobs`)) ?? 'the bucket';
}

/**
 * Whether this is the path of a SQLite file that does not exist yet. Any other error is left for the store to report.
 */
export function isMissingFile(place: string): boolean {
  try {
    return !hasScheme(place) && statSync(place, { throwIfNoEntry: false }) === undefined;
  } catch {
    return false;
  }
}

export async function openPostgres(url: string, blobs: string | undefined): Promise<CopyTarget> {
  const { postgresStore } = await withPeers(['pg'], import('../stores/postgres/index.js'));
  return postgresStore(url, { blobs: await openBlobs(blobs) });
}

export async function openStore(flags: CommonFlags): Promise<Store> {
  const place = storePlace(flags);
  const blobs = namedBlobs(flags);
  if (isPostgres(place)) return openPostgres(place, blobs);
  // The URL is not repeated, since it may hold a password.
  if (hasScheme(place)) throw badUsage('The store must be the path of a SQLite file, or a postgres:// URL.');
  const { sqliteStore } = await import('../stores/sqlite/index.js');
  return sqliteStore(place, blobs === undefined ? {} : { blobs: await openBlobs(blobs) });
}

export function loadWorker(): Promise<typeof import('../worker.js')> {
  return withPeers(['pg', 'pg-boss'], import('../worker.js'));
}

export async function openQueuedStore(flags: CommonFlags): Promise<QueuedStore> {
  const place = storePlace(flags);
  if (!isPostgres(place))
    throw badUsage('The queue is in PostgreSQL. Give a postgres:// URL in CLOSEOUT_STORE or --store.');
  return (await loadWorker()).queuedStore(place, { blobs: await openBlobs(namedBlobs(flags)) });
}
