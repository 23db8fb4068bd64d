import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import type { FileEntry } from '../../events/report.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import { filePattern, isWithin, pathPrefixes } from '../file-patterns.js';
import type { FileRead } from '../host.js';
import { type PathStat, type ReadEntry, readArchive, statPath } from './archive.js';
import type { Target } from './container.js';
import { asEngineFailure } from './engine.js';
import { WORKSPACE } from './supervisor.js';

/** Podman takes a path with one of these for a glob, and Docker does not. So neither is asked for such a path. */
const GLOB = /[*?[\\]/;
/** Linux has no longer file name, and an engine answers 500 when it is asked for one. */
const MAX_NAME_BYTES = 255;

export function checkedPath(path: string): string {
  const problem = pathProblem(path);
  if (problem) throw new ProviderError('refused', `The path ${JSON.stringify(path)} ${problem}.`);
  return tidyPath(path);
}

function inWorkspace(absolute: string): string {
  return isWithin(absolute, WORKSPACE) ? tidyPath(posix.relative(WORKSPACE, absolute)) : '.';
}

/** Goes down to a path one step at a time, since the engine follows symlinks on the way. It stops at the first. */
async function descend(target: Target, path: string): Promise<(PathStat & { readonly path: string }) | null> {
  const steps = pathPrefixes(posix.join(WORKSPACE, path).slice(1)).map((step) => `/${step}`);
  for (const step of steps) {
    if (Buffer.byteLength(posix.basename(step)) > MAX_NAME_BYTES) break;
    const stat = await statPath(target, step);
    if (stat && (stat.kind === 'symlink' || step === steps.at(-1))) return { ...stat, path: inWorkspace(step) };
    if (stat?.kind !== 'folder') break;
  }
  return null;
}

/** The entries below a folder, in which a symlink is an entry of its own and is never entered. */
async function* walk(target: Target, base: string): AsyncGenerator<ReadEntry> {
  for await (const entry of readArchive(target, posix.join(WORKSPACE, base))) {
    yield { ...entry, path: inWorkspace(entry.path), original: inWorkspace(entry.original) };
  }
}

export async function listFiles(target: Target, text: string, limit: number): Promise<readonly FileEntry[]> {
  const literal = checkedPath(text);
  const pattern = filePattern(literal);
  const base = await descend(target, pattern.base);
  if (!base) return [];
  if (base.kind === 'symlink') return [pattern.behindLink(base.path)];
  if (base.kind !== 'folder') {
    const plain = base.kind === 'file';
    return pattern.matches(base.path) ? [{ path: base.path, plain, bytes: plain ? base.size : 0 }] : [];
  }

  const exact: FileEntry[] = [];
  const globbed: FileEntry[] = [];
  const links: FileEntry[] = [];
  // A hard link has no size of its own in a tar, and any earlier file may turn out to be its original.
  const sizes = new Map<string, number>();
  for await (const { path, type, size, original } of walk(target, base.path)) {
    if (type === 'file') sizes.set(path, size);
    if (type === 'symlink' && path !== literal && isWithin(literal, path)) links.push(pattern.behindLink(path));
    if (type === 'directory' || !pattern.matches(path)) continue;
    const bytes = sizes.get(type === 'link' ? original : path);
    const found = isWithin(path, literal) ? exact : globbed;
    if (found.length <= limit) found.push({ path, plain: bytes !== undefined, bytes: bytes ?? 0 });
    if (exact.length > limit) break;
  }
  return [exact, globbed].find((found) => found.length > 0) ?? links;
}

/** `listedSize` says that the path is known to be a plain file of that size, which saves the walk down to it. */
export async function readFile(target: Target, text: string, maxBytes: number, listedSize?: number): Promise<FileRead> {
  const path = checkedPath(text);
  const base = pathPrefixes(path).findLast((step) => !GLOB.test(step)) ?? '.';
  const isKnown = listedSize !== undefined && base === path;
  const stat = isKnown ? { path, kind: 'file', size: listedSize } : await descend(target, base).catch(asEngineFailure);
  if (!stat) return { refused: 'not-found' };
  if (stat.kind === 'symlink') return { refused: 'not-a-plain-file' };
  const file =
    base === path ? { ...stat, plain: stat.kind === 'file' } : await search(target, base, path).catch(asEngineFailure);
  if (!file) return { refused: 'not-found' };
  if (!file.plain) return { refused: 'not-a-plain-file' };
  if (file.size > maxBytes) return { refused: 'too-large' };

  const hash = createHash('sha256');
  // The archive opens only when the caller reads, so a caller that never does leaves no lock on the container.
  async function* bytes({ path, size }: { path: string; size: number }): AsyncGenerator<Uint8Array> {
    try {
      for await (const entry of walk(target, base)) {
        if (entry.path !== path) continue;
        if (entry.type !== 'file' || entry.size !== size) break;
        for await (const piece of entry.body) {
          hash.update(piece);
          yield piece;
        }
        return;
      }
    } catch (error) {
      asEngineFailure(error);
    }
    throw new Error(`${JSON.stringify(path)} changed while it was being read.`);
  }
  return { bytes: bytes(file), sha256: () => hash.copy().digest('hex') };
}

/** Finds the entry that holds a path's bytes in the archive of a folder above it. */
async function search(
  target: Target,
  base: string,
  path: string,
): Promise<{ path: string; plain: boolean; size: number } | null> {
  let original: string | undefined;
  for await (const entry of walk(target, base)) {
    if (entry.type === 'symlink' && isWithin(path, entry.path)) return { path, plain: false, size: 0 };
    if (entry.path !== path) continue;
    if (entry.type !== 'link') return { path, plain: entry.type === 'file', size: entry.size };
    original = entry.original;
    break;
  }
  return original === undefined || original === path ? null : search(target, base, original);
}
