import { randomUUID } from 'node:crypto';
import {
  accessSync,
  closeSync,
  constants,
  createReadStream,
  existsSync,
  fsync,
  linkSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { open, readdir, readFile, rm, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { CloseoutError } from '../../events/errors.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import type { Blobs } from '../store.js';
import { measure } from './measure.js';
import { blobName, blobNotFound, outputName, runFolder } from './names.js';

/** Up to this size, a stream would cost more than the file. */
const SMALL_BYTES = 2 ** 16;
const syncFile = promisify(fsync);

/** Keeps bytes in private files under `dir`, a folder for each run. Many processes may share it. */
export function folderBlobs(dir: string): Blobs {
  const root = resolve(dir);
  const folderOf = (runId: string): string => join(root, runFolder(runId));

  function fail(cause: unknown): never {
    const advice = 'Check that the folder is writable and its disk has room.';
    throw new CloseoutError('store-unavailable', `Cannot use ${root}: ${messageOf(cause)}. ${advice}`, { cause });
  }

  /** Does one step on the disk. Only an fsync goes to another thread: for the rest, that costs more than the call. */
  function onDisk<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      return fail(error);
    }
  }

  /** Bytes get their name only once they are all on disk. An error of `fill`'s own is passed on as it is. */
  async function store<T>(
    folder: string,
    fill: (write: (chunk: Uint8Array) => Promise<void>) => Promise<T>,
    name: (partial: string, filled: T) => void,
  ): Promise<T> {
    const firstMade = onDisk(() => mkdirSync(folder, { recursive: true, mode: 0o700 }));
    const partial = join(folder, `partial-${randomUUID()}`);
    const file = onDisk(() => openSync(partial, 'wx', 0o600));
    let filled: T;
    try {
      // A new folder is durable only once its parent is synced, and so is a new name.
      for (let path = folder; firstMade && path.length >= firstMade.length; path = dirname(path)) {
        await syncFolder(dirname(path)).catch(fail);
      }
      filled = await fill(async (chunk) => onDisk(() => writeFileSync(file, chunk)));
      await syncFile(file).catch(fail);
      onDisk(() => name(partial, filled));
    } catch (error) {
      onDisk(() => rmSync(partial, { force: true }));
      throw error;
    } finally {
      onDisk(() => closeSync(file));
    }
    await syncFolder(folder).catch(fail);
    return filled;
  }

  return {
    async check() {
      let nearest = root;
      while (!existsSync(nearest)) nearest = dirname(nearest);
      // The dot makes a file fail too.
      onDisk(() => accessSync(`${nearest}/.`, constants.W_OK));
    },
    async put(runId, source) {
      const folder = folderOf(runId);
      return store(
        folder,
        (write) => measure(source, write),
        (partial, { sha256 }) => moveUnlessThere(partial, join(folder, sha256)),
      );
    },
    async *get(runId, sha256) {
      const path = join(folderOf(runId), blobName(runId, sha256));
      try {
        if (statSync(path).size <= SMALL_BYTES) yield readFileSync(path);
        else yield* createReadStream(path);
      } catch (error) {
        if (hasCode(error, 'ENOENT')) throw blobNotFound(runId, sha256);
        fail(error);
      }
    },
    async putOutput(runId, bytes) {
      const folder = folderOf(runId);
      await store(
        folder,
        (write) => write(bytes),
        (partial) => renameSync(partial, join(folder, outputName)),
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

function moveUnlessThere(from: string, to: string): void {
  try {
    linkSync(from, to);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  }
  unlinkSync(from);
}

/** For each folder, the last sync that was asked for, and whether it has begun. */
const syncs = new Map<string, { done: Promise<void>; hasBegun: boolean }>();

/** Makes a folder's names durable. All who ask while one sync is under way share the next. */
function syncFolder(path: string): Promise<void> {
  const last = syncs.get(path);
  if (last?.hasBegun === false) return last.done;
  const next = { done: Promise.resolve(), hasBegun: false };
  async function sync(): Promise<void> {
    await last?.done.catch(() => {});
    next.hasBegun = true;
    try {
      const folder = await open(path, 'r');
      await folder.sync().finally(() => folder.close());
    } finally {
      if (syncs.get(path) === next) syncs.delete(path);
    }
  }
  syncs.set(path, next);
  next.done = sync();
  return next.done;
}

function ignore(code: string): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (error.code !== code) throw error;
  };
}
