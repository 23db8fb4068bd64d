import { createHash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { link, mkdir, open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { CloseoutError, messageOf } from '../../events/errors.js';
import type { Blobs } from '../store.js';
import { blobName, blobNotFound, outputName, runFolder } from './names.js';

/** Keeps bytes in private files under `dir`, a folder for each run. Many processes may share it. */
export function folderBlobs(dir: string): Blobs {
  const root = resolve(dir);
  const folderOf = (runId: string): string => join(root, runFolder(runId));

  function fail(cause: unknown): never {
    const advice = 'Check that the folder is writable and its disk has room.';
    throw new CloseoutError('store-unavailable', `Cannot use ${root}: ${messageOf(cause)}. ${advice}`, { cause });
  }

  /** Bytes get their name only once they are all on disk. An error of `source` is passed on as it is. */
  async function write(
    folder: string,
    source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
    name: (partial: string) => Promise<void>,
  ): Promise<void> {
    const firstMade = await mkdir(folder, { recursive: true, mode: 0o700 }).catch(fail);
    const partial = join(folder, `partial-${randomUUID()}`);
    const file = await open(partial, 'wx', 0o600).catch(fail);
    try {
      for await (const chunk of source) await file.writeFile(chunk).catch(fail);
      await file.sync().catch(fail);
      await name(partial).catch(fail);
    } finally {
      await file.close().catch(fail);
      await rm(partial, { force: true }).catch(fail);
    }
    // A new name is durable only once its folder is synced, and so is a new folder.
    const top = dirname(firstMade ?? folder);
    for (let path = folder; path !== top; path = dirname(path)) await syncFolder(path).catch(fail);
    await syncFolder(top).catch(fail);
  }

  return {
    async put(runId, source) {
      const folder = folderOf(runId);
      const hash = createHash('sha256');
      const result = { sha256: '', bytes: 0 };
      async function* measured(): AsyncIterable<Uint8Array> {
        for await (const chunk of source) {
          hash.update(chunk);
          result.bytes += chunk.length;
          yield chunk;
        }
        result.sha256 = hash.digest('hex');
      }
      await write(folder, measured(), (partial) => link(partial, join(folder, result.sha256)).catch(ignore('EEXIST')));
      return result;
    },
    async *get(runId, sha256) {
      const path = join(folderOf(runId), blobName(runId, sha256));
      try {
        yield* createReadStream(path);
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code === 'ENOENT') throw blobNotFound(runId, sha256);
        fail(error);
      }
    },
    async putOutput(runId, bytes) {
      const folder = folderOf(runId);
      await write(folder, [bytes], (partial) => rename(partial, join(folder, outputName)));
    },
    async getOutput(runId) {
      const path = join(folderOf(runId), outputName);
      return (await readFile(path).catch(ignore('ENOENT')).catch(fail)) ?? null;
    },
    async remove(runId) {
      const folder = folderOf(runId);
      let bytes = 0;
      for (const name of (await readdir(folder).catch(ignore('ENOENT')).catch(fail)) ?? []) {
        bytes += (await stat(join(folder, name)).catch(ignore('ENOENT')).catch(fail))?.size ?? 0;
      }
      await rm(folder, { recursive: true, force: true }).catch(fail);
      return bytes;
    },
  };
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

function ignore(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
  };
}
