import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import tar, { type Header } from 'tar-stream';
import { ProviderError } from '../events/errors.js';
import { pathProblem, tidyPath } from '../util/paths.js';
import type { WorkspaceRead } from './host.js';
import { hashing, type TreeEntry, type TreeNode } from './tree.js';

/** One entry to put in a tar archive. */
export interface TarEntry {
  readonly header: Partial<Header> & Pick<Header, 'name'>;
  readonly body?: Uint8Array | AsyncIterable<Uint8Array>;
}

const TYPES = { file: 'file', symlink: 'symlink', folder: 'directory', hardlink: 'link' } as const;
const KINDS = new Map(Object.entries(TYPES).map(([kind, type]) => [type as unknown, kind as TreeNode['kind']]));

/** The bytes of a tar archive. An error of `entries` comes out of them. */
export async function* packed(entries: Iterable<TarEntry> | AsyncIterable<TarEntry>): AsyncGenerator<Uint8Array> {
  const pack = tar.pack();
  async function fill(): Promise<void> {
    for await (const { header, body = Buffer.alloc(0) } of entries) {
      if (header.type !== undefined && header.type !== 'file') {
        await new Promise<void>((resolve, reject) =>
          pack.entry(header, (error) => (error ? reject(error) : resolve())),
        );
      } else if (body instanceof Uint8Array) await pipeline([body], pack.entry({ ...header, size: body.length }));
      else await pipeline(body, pack.entry(header));
    }
    pack.finalize();
  }
  const filling = fill();
  filling.catch((error: Error) => pack.destroy(error));
  yield* pack as AsyncIterable<Uint8Array>;
  await filling;
}

/** The entries of a tar archive. A body that the caller leaves, whole or in part, is skipped. */
export async function* extracted(
  archive: AsyncIterable<Uint8Array>,
): AsyncGenerator<{ header: TarEntry['header']; body: AsyncIterable<Uint8Array> }> {
  const extract = tar.extract();
  // A failure reaches the loop below through `extract`.
  const reading = pipeline(archive, extract);
  reading.catch(() => {});
  for await (const entry of extract) {
    // The iterator that the caller gets has no `return`, which would destroy the whole archive.
    const pieces = (entry as AsyncIterable<Uint8Array>)[Symbol.asyncIterator]();
    yield { header: entry.header, body: { [Symbol.asyncIterator]: () => ({ next: () => pieces.next() }) } };
    while (!(await pieces.next()).done);
  }
  await reading;
}

/** A tree as the entries of a tar archive, each with `more` in its header. */
export async function* tarEntriesOf(
  tree: AsyncIterable<TreeEntry>,
  more: Partial<Header> = {},
): AsyncGenerator<TarEntry> {
  for await (const { path: name, kind, mode, size, target, mtimeMs, bytes } of tree) {
    // A plain header has whole seconds, in which make could not tell a source from what was built just before it.
    const exact = mtimeMs > 0 && mtimeMs % 1000 !== 0 && { pax: { mtime: (mtimeMs / 1000).toFixed(6) } };
    const mtime = new Date(Math.max(0, mtimeMs));
    const header = { name, type: TYPES[kind], size, linkname: target ?? undefined, mtime, ...exact };
    // tar-stream takes a mode of 0 for none, and would make it 644. It drops a bit above the permissions as it writes.
    yield { header: { ...header, mode: mode | 0o10000, ...more }, body: bytes };
  }
}

/** Whether a name may not be UTF-8, so that its bytes were lost when it became text. */
export function isLossy(name: string): boolean {
  return name.includes('\uFFFD');
}

/** A header as a node of a tree, unless it is something that a tree cannot hold, such as a pipe. */
export function nodeOf({
  name,
  type,
  mode = 0,
  size = 0,
  linkname,
  mtime,
  pax,
}: TarEntry['header']): TreeNode | undefined {
  const kind = KINDS.get(type);
  if (kind === undefined || isLossy(`${name}${linkname}`)) return undefined;
  const mtimeMs = Number(Object(pax).mtime) * 1000 || (mtime?.getTime() ?? 0);
  const isLink = kind === 'symlink' || kind === 'hardlink';
  return {
    path: name,
    kind,
    mode: kind === 'symlink' ? 0o777 : mode & 0o777,
    size: kind === 'file' ? size : 0,
    mtimeMs,
    target: isLink ? (linkname ?? '') : null,
  };
}

/**
 * The tree in an archive that nobody vouches for. Every entry lies directly in a folder that an earlier one made, and no
 * path comes twice. So writing the entries in order can never leave the root, or pass through a symlink.
 */
export async function* treeOf(archive: AsyncIterable<Uint8Array>): AsyncGenerator<TreeEntry> {
  const kinds = new Map<string, TreeNode['kind']>([['.', 'folder']]);
  for await (const { header, body } of extracted(archive)) {
    const node = nodeOf(header);
    const path = tidyPath(header.name);
    if (node === undefined || (path === '.' && node.kind === 'folder')) continue;
    const target = node.kind === 'hardlink' ? tidyPath(node.target ?? '') : node.target;
    const problem =
      pathProblem(header.name) ??
      (kinds.has(path) ? 'comes twice' : undefined) ??
      (kinds.get(posix.dirname(path)) === 'folder' ? undefined : 'is not in a folder of the archive') ??
      (node.kind !== 'hardlink' || kinds.get(target ?? '') === 'file' ? undefined : 'links to no file of the archive');
    if (problem)
      throw new ProviderError('refused', `The checkpoint's entry ${JSON.stringify(header.name)} ${problem}.`);
    kinds.set(path, node.kind);
    yield { ...node, path, target, ...(node.kind === 'file' && { bytes: body }) };
  }
}

/** A workspace as a checkpoint. `walk` names what it cannot give through `leaveOut`. */
export function checkpointOf(walk: (leaveOut: (path: string) => void) => AsyncIterable<TreeEntry>): WorkspaceRead {
  const leftOut: string[] = [];
  return { ...hashing(packed(tarEntriesOf(walk((path) => leftOut.push(path))))), leftOut: () => leftOut };
}
