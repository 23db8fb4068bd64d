import { posix } from 'node:path';
import type { FileEntry } from '../../events/report.js';
import { checkedPath } from '../checks.js';
import { pathPrefixes } from '../file-patterns.js';
import type { FileListOptions, FileRead, StreamedFile } from '../host.js';
import { listMatches, type PathInfo, type WorkspaceView } from '../list-files.js';
import { hashing } from '../tree.js';
import { lifecycleOf, needContainer, type Target } from './container.js';
import { asEngineFailure } from './engine.js';
import { askable, descend, readFile, readTogether, statInside, walk } from './files.js';
import { WORKSPACE } from './supervisor.js';

/** How long the index of an ended container is kept for its next pattern or file. */
const KEEP_MS = 30_000;
/** An archive is slow to open and to send, so a listing keeps the small files that pass, up to a total. */
const KEPT_BYTES = { each: 2 ** 16, total: 2 ** 23 };
/** About what it costs to keep a file, beside its bytes. */
const ENTRY_BYTES = 200;
/** Podman breaks an archive off if a task removes or changes a file just as it gets there. */
const LIVE_TRIES = 8;
const KINDS: Readonly<Record<string, PathInfo['kind']>> = { file: 'file', directory: 'folder', symlink: 'symlink' };

/** What is known of a workspace. An engine cannot list a folder, so the folder's whole archive is read instead. */
interface Index {
  readonly hasEnded: boolean;
  readonly paths: Map<string, (PathInfo & { readonly target?: string }) | undefined>;
  /** The names in each folder that has been read. */
  readonly names: Map<string, string[]>;
  readonly contents: Map<string, Uint8Array>;
  bytesToKeep: number;
}

function viewOf(target: Target, index: Index): WorkspaceView {
  async function read(folder: string): Promise<void> {
    if (index.names.has(folder) || pathPrefixes(folder).some((step) => index.names.has(step))) return;
    // Nothing is kept of an archive that breaks off, since half of a folder would pass for all of it.
    const { paths, names }: Pick<Index, 'paths' | 'names'> = { paths: new Map(), names: new Map() };
    const contents: Index['contents'] = new Map();
    for await (const { header, body } of walk(target, askable(folder))) {
      const { name: path, type, size = 0, mode = 0, linkname } = header;
      const own = { kind: KINDS[type ?? ''] ?? 'special', size, mode: mode & 0o777, target: linkname ?? undefined };
      // A hard link has no size of its own in an archive.
      paths.set(path, type === 'link' ? paths.get(linkname ?? '') : own);
      if (path !== '.') names.get(posix.dirname(path))?.push(posix.basename(path));
      if (type === 'directory') names.set(path, []);
      if (type !== 'file' || size > KEPT_BYTES.each || size >= index.bytesToKeep) continue;
      const pieces: Uint8Array[] = [];
      for await (const piece of body) pieces.push(piece);
      contents.set(path, Buffer.concat(pieces));
      index.bytesToKeep -= size + ENTRY_BYTES;
    }
    for (const [path, info] of paths) index.paths.set(path, info);
    for (const [path, inside] of names) index.names.set(path, inside);
    for (const [path, content] of contents) index.contents.set(path, content);
  }

  return {
    roots: [WORKSPACE],
    async look(path) {
      if (index.paths.has(path) || (path !== '.' && index.names.has(posix.dirname(path)))) return index.paths.get(path);
      if (askable(path) !== path) await read(posix.dirname(path));
      else {
        const stat = path === '.' ? await descend(target, path) : await statInside(target, `${WORKSPACE}/${path}`);
        index.paths.set(path, stat ?? undefined);
      }
      return index.paths.get(path);
    },
    async names(folder) {
      await read(folder);
      return index.names.get(folder) ?? [];
    },
    async readLink(path) {
      // An engine describes a symlink only by where its whole chain ends.
      await read(posix.dirname(path));
      return index.paths.get(path)?.target ?? '';
    },
  };
}

/** In a container that has ended nothing moves, so what one listing has learnt serves the next, and the reads. */
export class Listings {
  readonly #indexes = new Map<string, Index>();

  async #indexOf(target: Target): Promise<Index> {
    const { Status, FinishedAt } = (await needContainer(target)).State;
    const key = `${target.id} ${FinishedAt} ${Status}`;
    const known = this.#indexes.get(key);
    const hasEnded = lifecycleOf(Status) === 'ended';
    const index = known ?? {
      hasEnded,
      paths: new Map(),
      names: new Map(),
      contents: new Map(),
      bytesToKeep: hasEnded ? KEPT_BYTES.total : 0,
    };
    if (known === undefined && hasEnded) {
      this.#indexes.set(key, index);
      setTimeout(() => this.#indexes.delete(key), KEEP_MS).unref();
    }
    return index;
  }

  async list(target: Target, pattern: string, limit: number, options?: FileListOptions): Promise<readonly FileEntry[]> {
    const text = checkedPath(pattern);
    for (let tries = 1; ; tries++) {
      const index = await this.#indexOf(target);
      try {
        return await listMatches(viewOf(target, index), text, limit, options);
      } catch (error) {
        if (index.hasEnded || tries === LIVE_TRIES || target.signal.aborted) throw error;
      }
    }
  }

  async read(target: Target, path: string, maxBytes: number): Promise<FileRead> {
    const index = await this.#indexOf(target).catch(asEngineFailure);
    const info = index.paths.get(path);
    return (
      takeKept(index, path, maxBytes) ?? readFile(target, path, maxBytes, info?.kind === 'file' ? info.size : undefined)
    );
  }

  /** As `readTogether`, and first the files that a listing has kept. */
  async *readMany(target: Target, wanted: Map<string, number>): AsyncGenerator<StreamedFile> {
    const index = await this.#indexOf(target).catch(asEngineFailure);
    for (const [path, maxBytes] of wanted) {
      const read = takeKept(index, path, maxBytes);
      if (read === undefined) continue;
      wanted.delete(path);
      yield { path, ...read };
    }
    yield* readTogether(target, wanted);
  }

  /** Lets go of what is known of a container that is being deleted. */
  forget(id: string): void {
    for (const key of this.#indexes.keys()) if (key.startsWith(id)) this.#indexes.delete(key);
  }
}

/** A kept file is given once, so that a second try reads it from the engine. */
function takeKept({ contents }: Index, path: string, maxBytes: number): FileRead | undefined {
  const content = contents.get(path);
  if (content === undefined || content.length > maxBytes) return undefined;
  contents.delete(path);
  return hashing([content]);
}
