import { posix } from 'node:path';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { messageOf } from '../../util/message-of.js';
import type { TarEntry } from '../tar.js';
import { extracted, packed } from '../tar.js';
import { needContainer, pathOf, type Target } from './container.js';
import { EngineError } from './engine.js';

/** A path in a container. A symlink is not followed. */
export interface PathStat {
  readonly kind: 'file' | 'folder' | 'symlink' | 'special';
  readonly size: number;
  readonly mode: number;
  readonly mtimeMs: number;
  /** Where a symlink leads in the end. */
  readonly linkTarget: string;
}

export type Entry = TarEntry;

export interface ReadEntry {
  /** Its name is absolute, and so is the `linkname` of a hard link, which is the earlier entry that holds its bytes. */
  readonly header: Entry['header'];
  readonly body: AsyncIterable<Uint8Array>;
}

const statSchema = z.object({ size: z.number(), mode: z.number(), mtime: z.string(), linkTarget: z.string() });
// The bits of Go's FileMode. Special is any of device, pipe, socket, character device and irregular.
const MODE = { folder: 2 ** 31, symlink: 2 ** 27, special: 2 ** 26 + 2 ** 25 + 2 ** 24 + 2 ** 21 + 2 ** 19 };
const TRAILER_BYTES = 1024;
const UNFOLLOWABLE = /too many (links|levels of symbolic links)|not a directory|file name too long/i;

export async function statPath(target: Target, path: string): Promise<PathStat | null> {
  const call = { query: { path }, accept: [404, 500], signal: target.signal };
  const response = await target.engine.open('HEAD', pathOf(target, '/archive'), call);
  response.destroy();
  // Podman describes a dangling symlink under a 404.
  const header = response.headers['x-docker-container-path-stat'];
  if (!header) {
    if (response.statusCode === 500) return brokenLinkAt(target, path);
    // A missing container, or a gateway without this route, looks just like a missing path.
    if (response.statusCode !== 404 || path === '/') throw new Error(`The engine cannot describe ${path}.`);
    await needContainer(target);
    await statPath(target, '/');
    return null;
  }
  const { size, mode, mtime, linkTarget } = statSchema.parse(JSON.parse(Buffer.from(`${header}`, 'base64').toString()));
  const kind = (['symlink', 'folder', 'special'] as const).find((name) => mode & MODE[name]) ?? 'file';
  return { kind, size, mode: mode & 0o777, mtimeMs: Date.parse(mtime), linkTarget };
}

/** An engine fails to describe a symlink that it cannot follow, and names the cause only in an answer that has a body. */
async function brokenLinkAt(target: Target, path: string): Promise<PathStat> {
  const cause = await readText(target, path, 0).then(() => 'no cause was given', messageOf);
  if (UNFOLLOWABLE.test(cause)) return { kind: 'symlink', size: 0, mode: 0o777, mtimeMs: 0, linkTarget: path };
  throw new EngineError(500, `The engine cannot describe ${path}: ${cause}`);
}

/** Streams a file or folder out. The engine locks the container meanwhile, so read to the end or leave the loop. */
export async function* readArchive(target: Target, path: string): AsyncGenerator<ReadEntry> {
  const call = { query: { path }, signal: target.signal };
  const response = await target.engine.open('GET', pathOf(target, '/archive'), call);
  const absolute = (name: string): string => posix.resolve(posix.dirname(path), `./${name}`);
  try {
    for await (const { header, body } of extracted(whole(response))) {
      const linkname = header.type === 'link' ? absolute(header.linkname ?? '') : header.linkname;
      yield { header: { ...header, name: absolute(header.name), linkname }, body };
    }
  } finally {
    response.destroy();
  }
}

/** The text of a plain file of up to `maxBytes`, or nothing if anything else is there. */
export async function readText(target: Target, path: string, maxBytes: number): Promise<string> {
  for await (const { header, body } of readArchive(target, path)) {
    return header.type === 'file' && (header.size ?? 0) <= maxBytes ? await text(body) : '';
  }
  return '';
}

/**
 * Passes an archive on, and throws if its trailer is missing. An engine that fails halfway has sent its 200 already,
 * and may stop between two entries.
 */
async function* whole(source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let tail: Buffer = Buffer.alloc(0);
  for await (const piece of source) {
    tail = Buffer.concat([tail, piece.subarray(-TRAILER_BYTES)]).subarray(-TRAILER_BYTES);
    yield piece;
  }
  if (!tail.equals(Buffer.alloc(TRAILER_BYTES))) throw new Error("The engine's archive was cut short.");
}

/** Streams entries into a folder that exists, with the owners that their headers name. */
export async function writeArchive(
  target: Target,
  folder: string,
  entries: Iterable<Entry> | AsyncIterable<Entry>,
): Promise<void> {
  let failure: unknown;
  async function* archive(): AsyncGenerator<Uint8Array> {
    try {
      yield* packed(entries);
    } catch (error) {
      failure = error;
      throw error;
    }
  }
  const call = { query: { path: folder, copyUIDGID: false }, tar: archive(), signal: target.signal };
  // To the request, an entry that could not be read looks like a broken connection.
  await target.engine.status('PUT', pathOf(target, '/archive'), call).catch((error: unknown) => {
    throw failure ?? error;
  });
}
