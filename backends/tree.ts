import { createHash, type Hash } from 'node:crypto';
import { closeSync, constants, openSync, readSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import type { Staged } from '../events/report.js';

const CHUNK_BYTES = 2 ** 18;

/** One thing in a tree of files. A tree lists each folder before what it holds. */
export interface TreeNode {
  /** Relative to the tree's root, with `/` between its parts. */
  readonly path: string;
  readonly kind: 'file' | 'symlink' | 'folder' | 'hardlink';
  /** The permission bits, without setuid, setgid and sticky. */
  readonly mode: number;
  /** 0 unless it is a file. */
  readonly size: number;
  readonly mtimeMs: number;
  /** Where a symlink points, or the path of the earlier file whose bytes a hard link shares. */
  readonly target: string | null;
}

/** A node on its way in or out of a host. A file's bytes must be read before the next entry is asked for. */
export interface TreeEntry extends TreeNode {
  readonly bytes?: AsyncIterable<Uint8Array>;
}

/** Hears of each file that a stage has copied. */
export type OnStaged = (path: string, sha256: string) => void;

/** Has `write` copy a tree, and sums up the very bytes that it was given. */
export async function stageTree(
  entries: AsyncIterable<TreeEntry> | Iterable<TreeEntry>,
  write: (entries: AsyncIterable<TreeEntry>) => Promise<void>,
  onStaged?: OnStaged,
): Promise<Staged> {
  const digest = createHash('sha256');
  let files = 0;
  let total = 0;
  async function* measured(): AsyncGenerator<TreeEntry> {
    for await (const entry of entries) {
      const { path, kind, mode, size, target, bytes } = entry;
      const hashed = bytes && hashing(bytes);
      yield hashed ? { ...entry, bytes: hashed.bytes } : entry;
      const sha256 = hashed?.sha256();
      digest.update(`${JSON.stringify([path, kind, mode, sha256 ?? target])}\n`);
      if (sha256 !== undefined) onStaged?.(path, sha256);
      files += Number(kind !== 'folder');
      total += size;
    }
  }
  await write(measured());
  return { digest: digest.digest('hex'), files, bytes: total };
}

/** The same bytes, and the SHA-256 of those that have been read. */
export function hashing(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): {
  bytes: AsyncIterable<Uint8Array>;
  sha256(): string;
} {
  const hash = createHash('sha256');
  return { bytes: through(hash, source), sha256: () => hash.copy().digest('hex') };
}

async function* through(hash: Hash, source: Parameters<typeof hashing>[0]): AsyncGenerator<Uint8Array> {
  for await (const piece of source) {
    hash.update(piece);
    yield piece;
  }
}

/** The bytes of a file on this machine, which must have `size` of them. It is opened at the first read. */
export async function* fileBytes(path: string, size: number, pace: () => Promise<void>): AsyncGenerator<Uint8Array> {
  const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    for (let left = size; ; await pace()) {
      // One byte more than is due shows a file that has grown.
      const buffer = Buffer.allocUnsafe(Math.min(left + 1, CHUNK_BYTES));
      const length = readSync(file, buffer);
      if (length === 0 && left === 0) return;
      if (length === 0 || length > left) throw new Error(`${JSON.stringify(path)} changed while it was being copied.`);
      left -= length;
      yield buffer.subarray(0, length);
    }
  } finally {
    closeSync(file);
  }
}

/**
 * On thousands of small files, blocking calls are several times faster than promises. Await this between them, and
 * other work gets its turn every few milliseconds.
 */
export function createPacer(signal?: AbortSignal): () => Promise<void> {
  let turnEndsAt = 0;
  // Callers side by side share one pause, or each would get a whole turn before any other work did.
  let pause: Promise<void> | undefined;
  return async () => {
    if (performance.now() < turnEndsAt) return;
    pause ??= setImmediate().then(() => {
      pause = undefined;
      turnEndsAt = performance.now() + 5;
    });
    await pause;
    signal?.throwIfAborted();
  };
}
