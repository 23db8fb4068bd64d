import { hash, randomUUID } from 'node:crypto';
import { mkdtemp, open, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { CloseoutError, refuseUnknown } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { measure } from '../blobs/measure.js';
import { blobName, blobNotFound, outputName, runFolder } from '../blobs/names.js';
import type { Blobs } from '../store.js';
import { bucketCalls, type S3Options, unavailable } from './bucket.js';

export type { S3Credentials, S3Options } from './bucket.js';

/** A check that passed stands for this long, so that a stream of runs shares one. */
const checkStandsMs = 60_000;

/** Keeps bytes in an S3-compatible bucket, which must exist. An artifact passes through a private temporary file. */
export function s3Blobs(options: S3Options): Blobs {
  refuseUnknown('s3Blobs', options, ['endpoint', 'bucket', 'prefix', 'region', 'credentials', 'timeoutMs']);
  const prefix = (options.prefix ?? '').split('/').filter((part) => part !== '' && part !== '.');
  checkOptions(options, prefix);
  const keyOf = (runId: string, name: string): string => [...prefix, runFolder(runId), name].join('/');
  const send = bucketCalls(options);
  let lastCheck: { readonly done: Promise<void>; readonly until: number } | undefined;

  function fail(error: unknown): never {
    throw unavailable(options, error);
  }

  /** Puts one object. Its hash is part of the signed request, so the server refuses bytes that changed on the way. */
  async function upload(key: string, body: Uint8Array | string, sha256: string, bytes: number): Promise<void> {
    const headers = { 'content-length': String(bytes), 'x-amz-content-sha256': sha256 };
    (await send({ method: 'PUT', key, headers, body }))?.resume();
  }

  /** Does to a small object of its own what a run does to an artifact. */
  async function probe(): Promise<void> {
    const key = [...prefix, `check-${randomUUID()}`].join('/');
    const bytes = Buffer.from(key);
    await rm(await spoolFolder(), { recursive: true });
    await upload(key, bytes, hash('sha256', bytes), bytes.length);
    try {
      const response = await send({ method: 'GET', key });
      if (!response || !bytes.equals(await buffer(response).catch(fail)))
        fail('an object did not come back as it was put');
    } finally {
      // Only pruning needs the right to delete, so its lack stops no run.
      (await send({ method: 'DELETE', key }).catch(() => null))?.resume();
    }
  }

  return {
    check() {
      if (lastCheck && performance.now() < lastCheck.until) return lastCheck.done;
      const done = probe().catch((error: unknown) => {
        lastCheck = undefined;
        throw error;
      });
      lastCheck = { done, until: performance.now() + checkStandsMs };
      return done;
    },
    async put(runId, source) {
      const folderKey = keyOf(runId, '');
      // The key is the hash, which is known only after the last byte.
      const folder = await spoolFolder();
      try {
        const path = join(folder, 'bytes');
        const file = await open(path, 'wx').catch(cannotSpool);
        const write = (chunk: Uint8Array): Promise<void> => file.writeFile(chunk).catch(cannotSpool);
        const { sha256, bytes } = await measure(source, write).finally(() => file.close());
        const there = (await send({ method: 'HEAD', key: folderKey + sha256 }))?.resume();
        // Two uploads that race write the same bytes, so neither needs If-None-Match, which some servers refuse.
        if (!there) await upload(folderKey + sha256, path, sha256, bytes);
        return { sha256, bytes };
      } finally {
        await rm(folder, { recursive: true, force: true });
      }
    },
    async *get(runId, sha256) {
      const response = await send({ method: 'GET', key: keyOf(runId, blobName(runId, sha256)) });
      if (!response) throw blobNotFound(runId, sha256);
      try {
        yield* response;
      } catch (error) {
        fail(error);
      }
    },
    async putOutput(runId, bytes) {
      await upload(keyOf(runId, outputName), bytes, hash('sha256', bytes), bytes.length);
    },
    async getOutput(runId) {
      const response = await send({ method: 'GET', key: keyOf(runId, outputName) });
      return response && buffer(response).catch(fail);
    },
    async remove(runId) {
      const query = `list-type=2&prefix=${encodeURIComponent(keyOf(runId, ''))}`;
      const removed = new Map<string, number>();
      // Deleting a page brings the next one to the front.
      for (;;) {
        const response = await send({ method: 'GET', key: '', query });
        const listing = response ? await text(response).catch(fail) : '';
        const page = objectsIn(listing).filter(({ name }) => !removed.has(name));
        if (page.length === 0) return [...removed.values()].reduce((total, bytes) => total + bytes, 0);
        for (const { name, bytes } of page) {
          (await send({ method: 'DELETE', key: keyOf(runId, name) }))?.resume();
          removed.set(name, bytes);
        }
      }
    },
  };
}

/** Only the names that closeout gives, none of which XML escapes. */
function objectsIn(listing: string): { name: string; bytes: number }[] {
  return listing.split('<Contents>').flatMap((object) => {
    const name = /\/([0-9a-f]{64}|output)<\/Key>/.exec(object)?.[1];
    return name ? [{ name, bytes: Number(/<Size>(\d+)</.exec(object)?.[1]) }] : [];
  });
}

function checkOptions({ endpoint, bucket, credentials }: S3Options, prefix: readonly string[]): void {
  const need = (holds: unknown, message: string): void => {
    if (!holds) throw new CloseoutError('bad-request', message);
  };
  const plainUrl = /^https?:\/\/[^@?#]+$/.test(endpoint) && URL.canParse(endpoint);
  need(plainUrl, 'The S3 endpoint must be an http:// or https:// URL with no user, password or query.');
  need(/^\w[\w.-]*$/.test(bucket ?? ''), 'The S3 bucket must be a name alone. A folder in it goes in `prefix`.');
  need(!prefix.includes('..'), 'The S3 prefix must not contain "..".');
  const hasKey = typeof credentials === 'function' || (credentials?.accessKeyId && credentials.secretAccessKey);
  need(hasKey, 'The S3 credentials need an accessKeyId and a secretAccessKey.');
}

function spoolFolder(): Promise<string> {
  return mkdtemp(join(tmpdir(), 'closeout-upload-')).catch(cannotSpool);
}

function cannotSpool(cause: unknown): never {
  const advice = 'Free some space there, or set TMPDIR.';
  const message = `Cannot hold an artifact in ${tmpdir()} for its upload: ${messageOf(cause)}. ${advice}`;
  throw new CloseoutError('store-unavailable', message, { cause });
}
