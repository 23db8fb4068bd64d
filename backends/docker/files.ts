import { posix } from 'node:path';
import { tidyPath } from '../../util/paths.js';
import { checkedPath } from '../checks.js';
import { isWithin, pathPrefixes } from '../file-patterns.js';
import type { FileRead, StreamedFile, WorkspaceRead } from '../host.js';
import { checkpointOf, nodeOf } from '../tar.js';
import { hashing, type TreeEntry } from '../tree.js';
import { type PathStat, type ReadEntry, readArchive, statPath } from './archive.js';
import type { Target } from './container.js';
import { asEngineFailure } from './engine.js';
import { WORKSPACE } from './supervisor.js';

/** Podman takes a path with one of these for a glob, and Docker does not. So neither is asked for such a path. */
const GLOB = /[*?[\\]/;
/** Linux has no longer file name, and an engine answers 500 when it is asked for one. */
const MAX_NAME_BYTES = 255;
/** Up to this many files at the top of the workspace are cheaper to ask for one by one than the whole of it. */
const FEW_FILES = 16;

function inWorkspace(absolute: string): string {
  return isWithin(absolute, WORKSPACE) ? tidyPath(absolute.slice(WORKSPACE.length)) : '.';
}

/** The path itself, or else the nearest folder above it, that an engine can be asked for. */
export function askable(path: string): string {
  return pathPrefixes(path).findLast((step) => !GLOB.test(step)) ?? '.';
}

/** One path, whose folder is known to be a real one. */
export async function statInside(target: Target, absolute: string): Promise<PathStat | null> {
  return Buffer.byteLength(posix.basename(absolute)) > MAX_NAME_BYTES ? null : statPath(target, absolute);
}

/** Goes down to a path one step at a time, since the engine follows symlinks on the way. It stops at the first. */
export async function descend(target: Target, path: string): Promise<PathStat | null> {
  const steps = pathPrefixes(posix.join(WORKSPACE, path).slice(1)).map((step) => `/${step}`);
  for (const step of steps) {
    const stat = await statInside(target, step);
    if (stat?.kind === 'symlink' || step === steps.at(-1)) return stat;
    if (stat?.kind !== 'folder') break;
  }
  return null;
}

/** The entries below a folder, named from the workspace. A symlink is an entry of its own, and is never entered. */
export async function* walk(target: Target, base: string): AsyncGenerator<ReadEntry> {
  try {
    for await (const { header, body } of readArchive(target, posix.join(WORKSPACE, base))) {
      const linkname = header.type === 'link' ? inWorkspace(header.linkname ?? '') : header.linkname;
      yield { header: { ...header, name: inWorkspace(header.name), linkname }, body };
    }
  } catch (error) {
    asEngineFailure(error);
  }
}

/** `listedSize` says that the path is known to be a plain file of that size, which saves the walk down to it. */
export async function readFile(target: Target, text: string, maxBytes: number, listedSize?: number): Promise<FileRead> {
  const path = checkedPath(text);
  const base = askable(path);
  const isKnown = listedSize !== undefined && base === path;
  const stat = isKnown ? { kind: 'file', size: listedSize } : await descend(target, base).catch(asEngineFailure);
  if (!stat) return { refused: 'not-found' };
  if (stat.kind === 'symlink') return { refused: 'not-a-plain-file' };
  const file =
    base === path ? { path, size: stat.size, plain: stat.kind === 'file' } : await search(target, base, path);
  if (!file) return { refused: 'not-found' };
  if (!file.plain) return { refused: 'not-a-plain-file' };
  if (file.size > maxBytes) return { refused: 'too-large' };

  // The archive opens only when the caller reads, so a caller that never does leaves no lock on the container.
  async function* bytes(path: string): AsyncGenerator<Uint8Array> {
    for await (const { header, body } of walk(target, base)) {
      if (header.name !== path) continue;
      if (header.type !== 'file' || (header.size ?? 0) > maxBytes) break;
      return yield* body;
    }
    throw new Error(`${JSON.stringify(path)} changed while it was being read.`);
  }
  return hashing(bytes(file.path));
}

/** Finds the entry that holds a path's bytes in the archive of a folder above it. */
async function search(
  target: Target,
  base: string,
  path: string,
): Promise<{ path: string; plain: boolean; size: number } | null> {
  let original: string | null | undefined;
  for await (const { header } of walk(target, base)) {
    if (header.type === 'symlink' && isWithin(path, header.name)) return { path, plain: false, size: 0 };
    if (header.name !== path) continue;
    if (header.type !== 'link') return { path, plain: header.type === 'file', size: header.size ?? 0 };
    original = header.linkname;
    break;
  }
  return !original || original === path ? null : search(target, base, original);
}

/** The folders whose archives hold several of these files, with as little else as their names can tell. */
function foldersOf(paths: readonly string[]): string[] {
  const groups = new Map<string, { folder: string; count: number }>();
  for (const path of paths) {
    const own = askable(posix.dirname(path));
    const [top = '.'] = own.split('/');
    const { folder = own, count = 0 } = groups.get(top) ?? {};
    groups.set(top, { folder: pathPrefixes(folder).findLast((step) => isWithin(own, step)) ?? '.', count: count + 1 });
  }
  if (groups.size > FEW_FILES || (groups.get('.')?.count ?? 0) > FEW_FILES) return ['.'];
  return [...groups.values()].flatMap(({ folder, count }) => (folder !== '.' && count > 1 ? folder : []));
}

/** Gives the plain files that the archives of a few folders hold, and takes them out of `wanted`, which has limits by path. */
export async function* readTogether(target: Target, wanted: Map<string, number>): AsyncGenerator<StreamedFile> {
  for (const folder of foldersOf([...wanted.keys()])) {
    if ((await descend(target, folder).catch(asEngineFailure))?.kind !== 'folder') continue;
    for await (const { header, body } of walk(target, folder)) {
      const { name: path, type, size = 0 } = header;
      const maxBytes = wanted.get(path);
      if (maxBytes === undefined || type !== 'file') continue;
      wanted.delete(path);
      yield size > maxBytes ? { path, refused: 'too-large' } : { path, ...hashing(body) };
      if (wanted.size === 0) return;
    }
  }
}

export async function readWorkspace(target: Target): Promise<WorkspaceRead> {
  const root = await descend(target, '.').catch(asEngineFailure);
  if (root?.kind !== 'folder') return { refused: root ? 'not-a-plain-file' : 'not-found' };
  return checkpointOf(async function* (leaveOut): AsyncGenerator<TreeEntry> {
    for await (const { header, body } of walk(target, '.')) {
      const node = nodeOf(header);
      if (node === undefined) leaveOut(header.name);
      else if (node.path !== '.') yield node.kind === 'file' ? { ...node, bytes: body } : node;
    }
  });
}
