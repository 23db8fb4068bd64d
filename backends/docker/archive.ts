import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import tar, { type Header } from 'tar-stream';
import { z } from 'zod';
import { needContainer, pathOf, type Target } from './container.js';

/** A path in a container. A symlink is not followed. */
export interface PathStat {
  readonly kind: 'file' | 'folder' | 'symlink' | 'special';
  readonly size: number;
  readonly mtimeMs: number;
  /** Where a symlink leads in the end. */
  readonly linkTarget: string;
}

export interface Entry {
  readonly header: Partial<Header> & Pick<Header, 'name'>;
  readonly body?: Uint8Array | AsyncIterable<Uint8Array>;
}

export interface ReadEntry {
  /** Absolute. */
  readonly path: string;
  readonly type: Header['type'];
  readonly size: number;
  /** For a hard link, the absolute path of the earlier entry that holds its bytes. */
  readonly original: string;
  readonly body: AsyncIterable<Buffer>;
}

const statSchema = z.object({ size: z.number(), mode: z.number(), mtime: z.string(), linkTarget: z.string() });
// The bits of Go's FileMode. Special is any of device, pipe, socket, character device and irregular.
const MODE = { folder: 2 ** 31, symlink: 2 ** 27, special: 2 ** 26 + 2 ** 25 + 2 ** 24 + 2 ** 21 + 2 ** 19 };
const TRAILER_BYTES = 1024;

export async function statPath(target: Target, path: string): Promise<PathStat | null> {
  const call = { query: { path }, accept: [404], signal: target.signal };
  const response = await target.engine.open('HEAD', pathOf(target, '/archive'), call);
  response.destroy();
  // Podman describes a dangling symlink under a 404.
  const header = response.headers['x-docker-container-path-stat'];
  if (!header) {
    // A missing container, or a gateway without this route, looks just like a missing path.
    if (response.statusCode !== 404 || path === '/') throw new Error(`The engine cannot describe ${path}.`);
    await needContainer(target);
    await statPath(target, '/');
    return null;
  }
  const { size, mode, mtime, linkTarget } = statSchema.parse(JSON.parse(Buffer.from(`${header}`, 'base64').toString()));
  const kind = (['symlink', 'folder', 'special'] as const).find((name) => mode & MODE[name]) ?? 'file';
  return { kind, size, mtimeMs: Date.parse(mtime), linkTarget };
}

/** Streams a file or folder out. The engine locks the container meanwhile, so read to the end or leave the loop. */
export async function* readArchive(target: Target, path: string): AsyncGenerator<ReadEntry> {
  const call = { query: { path }, signal: target.signal };
  const response = await target.engine.open('GET', pathOf(target, '/archive'), call);
  const extract = tar.extract();
  // A failure reaches the loop below through `extract`.
  pipeline(whole(response), extract).catch(() => {});
  const absolute = (name: string): string => posix.resolve(posix.dirname(path), `./${name}`);
  try {
    for await (const body of extract) {
      const { name, type, size = 0, linkname } = body.header;
      yield {
        path: absolute(name),
        type,
        size,
        original: absolute(linkname ?? ''),
        body: body as AsyncIterable<Buffer>,
      };
      body.resume();
    }
  } finally {
    response.destroy();
  }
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
  const pack = tar.pack();
  let failure: unknown;
  const fill = async (): Promise<void> => {
    for await (const { header, body = Buffer.alloc(0) } of entries) {
      if (header.type === 'directory' || header.type === 'symlink') {
        await new Promise<void>((resolve, reject) =>
          pack.entry(header, (error) => (error ? reject(error) : resolve())),
        );
      } else if (body instanceof Uint8Array) {
        await pipeline([body], pack.entry({ ...header, size: body.length }));
      } else {
        await pipeline(Readable.from(body), pack.entry(header));
      }
    }
    pack.finalize();
  };
  fill().catch((error: Error) => {
    failure = error;
    pack.destroy(error);
  });
  try {
    const query = { path: folder, copyUIDGID: false };
    const call = { query, tar: pack as AsyncIterable<Buffer>, signal: target.signal };
    await target.engine.status('PUT', pathOf(target, '/archive'), call);
  } catch (error) {
    throw failure ?? error;
  } finally {
    pack.destroy();
  }
}
