import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { link, mkdir, open, readdir, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { Blobs } from '../store.js';
import { measure } from './measure.js';
import { blobName, blobNotFound, outputName, runFolder } from './names.js';

/** Keeps bytes in private files under `dir`, a folder for each run. Many processes may share it. */
export function folderBlobs(dir: string): Blobs {
  const root = resolve(dir);
  const folderOf = (runId: string): string => join(root, runFolder(runId));

  function fail(cause: unknown): never {
    const advice = 'Check that the folder is writable and its disk has room.';
    throw new CloseoutError('store-unavailable', `Cannot use ${root}: ${messageOf(cause)}. ${advice}`, { cause });
  }

  /** Bytes get their name only once they are all on disk. An error of `fill`'s own is passed on as it is. */
  async function store<T>(
    folder: string,
    fill: (write: (chunk: Uint8Array) => Promise<void>) => Promise<T>,
    name: (partial: string, filled: T) => Promise<void>,
  ): Promise<T> {
    const firstMade = await mkdir(folder, { recursive: true, mode: 0o700 }).catch(fail);
    const partial = join(folder, `partial-${randomUUID()}`);
    const file = await open(partial, 'wx', 0o600).catch(fail);
    try {
      // A new folder is durable only once its parent is synced, and so is a new name.
      for (let path = folder; firstMade && path.length >= firstMade.length; path = dirname(path)) {
        await syncFolder(dirname(path)).catch(fail);
      }
      const filled = await fill((chunk) => file.writeFile(chunk).catch(fail));
      await file.sync().catch(fail);
      await name(partial, filled).catch(fail);
      await syncFolder(folder).catch(fail);
      return filled;
    } finally {
      await file.close().catch(fail);
      await rm(partial, { force: true }).catch(fail);
    }
  }

  return {
    async put(runId, source) {
      const folder = folderOf(runId);
      return store(
        folder,
        (write) => measure(source, write),
        (partial, { sha256 }) => link(partial, join(folder, sha256)).catch(ignore('EEXIST')),
      );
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
      await store(
        folder,
        (write) => write(bytes),
        (partial) => rename(partial, join(folder, outputName)),
      );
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
