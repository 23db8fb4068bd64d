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
import { setImmediate } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CloseoutError } from '../../events/errors.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import { readAhead } from '../../util/read-ahead.js';
import type { Blobs } from '../store.js';
import { measure } from './measure.js';
import { blobName, blobNotFound, outputName, runFolder } from './names.js';
import { newPackName, PackReader, packOf } from './packs.js';

/** Up to this size, a stream would cost more than the file. */
const SMALL_BYTES = 2 ** 16;
/** So many small blobs that come at once share a file. Fewer each have their own, under their hash. */
const PACKED_FROM = 8;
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

  /** For each folder, the small blobs that wait for the next write. */
  const waiting = new Map<string, { readonly blobs: Map<string, Uint8Array>; readonly stored: Promise<unknown> }>();
  const packs = new PackReader();

  async function storeWaiting(folder: string, blobs: ReadonlyMap<string, Uint8Array>): Promise<unknown> {
    await setImmediate();
    waiting.delete(folder);
    const files = blobs.size < PACKED_FROM ? [...blobs] : [[newPackName(), packOf(blobs)] as const];
    const storeOne = ([name, bytes]: (typeof files)[number]): Promise<void> =>
      store(
        folder,
        (write) => write(bytes),
        (partial) => moveUnlessThere(partial, join(folder, name)),
      );
    return Promise.all(files.map(storeOne));
  }

  async function putSmall(folder: string, source: AsyncIterable<Uint8Array>): ReturnType<Blobs['put']> {
    const pieces: Uint8Array[] = [];
    const measured = await measure(source, async (piece) => void pieces.push(piece));
    const blobs = new Map<string, Uint8Array>();
    const batch = waiting.get(folder) ?? { blobs, stored: storeWaiting(folder, blobs) };
    waiting.set(folder, batch);
    batch.blobs.set(measured.sha256, Buffer.concat(pieces));
    await batch.stored;
    return measured;
  }

  return {
    folder: root,
    async check() {
      let nearest = root;
      while (!existsSync(nearest)) nearest = dirname(nearest);
      // The dot makes a file fail too.
      onDisk(() => accessSync(`${nearest}/.`, constants.W_OK));
    },
    async put(runId, source) {
      const folder = folderOf(runId);
      const { size, bytes, close } = await readAhead(source, SMALL_BYTES);
      if (size !== undefined) return putSmall(folder, bytes);
      return store(
        folder,
        (write) => measure(bytes, write),
        (partial, { sha256 }) => moveUnlessThere(partial, join(folder, sha256)),
      ).finally(close);
    },
    async *get(runId, sha256) {
      const folder = folderOf(runId);
      const path = join(folder, blobName(runId, sha256));
      try {
        const size = statSync(path, { throwIfNoEntry: false })?.size;
        const packed = size === undefined ? packs.read(folder, sha256) : undefined;
        if (size === undefined || size <= SMALL_BYTES) yield packed ?? readFileSync(path);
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
