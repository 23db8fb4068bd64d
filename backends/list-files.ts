import { posix } from 'node:path';
import type { FileEntry } from '../events/report.js';
import { isLinkInside, tidyPath } from '../util/paths.js';
import { filePattern, isWithin } from './file-patterns.js';
import type { FileListOptions } from './host.js';

/** What is at one path. A symlink is not followed. */
export interface PathInfo {
  readonly kind: 'file' | 'folder' | 'symlink' | 'special';
  readonly size: number;
  readonly mode: number;
}

/** A host's workspace, as a listing reads it. No path that it is asked about leads through a symlink. */
export interface WorkspaceView {
  /** The absolute paths by which a task knows the workspace. */
  readonly roots: readonly string[];
  look(path: string): Promise<PathInfo | undefined>;
  /** Undefined if the folder may not be read. */
  names(folder: string): Promise<readonly string[] | undefined>;
  readLink(path: string): Promise<string>;
}

/** As on Linux. A longer chain is taken for a loop. */
const MAX_LINKS = 40;

/** Where a symlink leads in the end, which need not exist. Undefined if any step of the way is outside the workspace. */
async function resolveLink(view: WorkspaceView, link: string): Promise<string | undefined> {
  let at = posix.dirname(link);
  let rest = [posix.basename(link)];
  for (let links = 0; rest.length > 0; ) {
    const [part = '', ...after] = rest;
    rest = after;
    if (part === '..' && at === '.') return undefined;
    const next = posix.join(at, part);
    const kind = next === '.' ? 'folder' : (await view.look(next))?.kind;
    if (kind === 'symlink') {
      const target = await view.readLink(next);
      const root = view.roots.find((one) => isWithin(target, one));
      if (++links > MAX_LINKS || (target.startsWith('/') && root === undefined)) return undefined;
      if (root !== undefined) at = '.';
      rest = [...tidyPath(target.slice(root?.length)).split('/'), ...rest];
    } else if (kind === 'folder') at = next;
    else return rest.includes('..') ? undefined : posix.join(next, ...rest);
  }
  return at;
}

/** A symlink as a listing gives it. Its target is spelt anew where the old spelling would mislead outside the host. */
async function linkEntry(view: WorkspaceView, path: string, real: string): Promise<FileEntry> {
  const realPath = await resolveLink(view, real);
  if (realPath === undefined) return { path, plain: false, bytes: 0, kind: 'outside-link' };
  const target = await view.readLink(real);
  const fits = isLinkInside(path, target) && (path === real || !target.split('/').includes('..'));
  const link = fits ? target : tidyPath(posix.relative(`/${posix.dirname(path)}`, `/${realPath}`));
  return { path, plain: false, bytes: 0, kind: 'link', link, realPath };
}

/** Expands a file, folder or glob, as `Host.listFiles` does. It stops after `limit + 1` entries. */
export async function listMatches(
  view: WorkspaceView,
  text: string,
  limit: number,
  options: FileListOptions | undefined,
): Promise<FileEntry[]> {
  const { keepLinks = false, exclude = [] } = options ?? {};
  const literal = tidyPath(text);
  const pattern = filePattern(literal);
  const excluded = exclude.map(filePattern);
  const found: FileEntry[] = [];

  /** Goes down to a path. It stops at a symlink on the way that may not be followed. */
  async function descend(path: string): Promise<{ path: string; real: string; isBlocked: boolean } | undefined> {
    let place = { path: '.', real: '.', isBlocked: (await view.look('.'))?.kind === 'symlink' };
    for (const part of path === '.' ? [] : path.split('/')) {
      const real = place.isBlocked ? undefined : await folderAt(place.real);
      if (real === null) return undefined;
      if (real === undefined) return { ...place, isBlocked: true };
      place = { path: posix.join(place.path, part), real: posix.join(real, part), isBlocked: false };
    }
    return (await view.look(place.real)) && place;
  }

  /** The folder that a path is or leads to. Null if there is none, and undefined if a symlink may not be followed. */
  async function folderAt(real: string): Promise<string | null | undefined> {
    const kind = (await view.look(real))?.kind;
    if (kind !== 'symlink') return kind === 'folder' ? real : null;
    const end = keepLinks ? await resolveLink(view, real) : undefined;
    return end === undefined ? undefined : folderAt(end);
  }

  async function walk(path: string, real: string): Promise<void> {
    if (excluded.some((one) => one.matches(path))) return;
    const info = await view.look(real);
    const isMatch = pattern.matches(path);
    const entry = { path, plain: false, bytes: 0, ...(real !== path && { realPath: real }) };
    if (info?.kind === 'folder') {
      if (path === '.' || pattern.reaches(path)) await enter(path, real, isMatch);
    } else if (!isMatch) {
      // A `**` never follows a link, so a walk cannot go round in a loop.
      const mayFollow = path === pattern.base || (pattern.reaches(path) && !literal.includes('**'));
      const folder = info?.kind === 'symlink' && mayFollow ? await folderAt(real) : null;
      if (folder) await enter(path, folder, false);
      else if (folder === undefined && path === pattern.base) found.push(await blocked(path, real));
    } else if (info?.kind === 'symlink') found.push(await linkEntry(view, path, real));
    else if (info?.kind === 'file') found.push({ ...entry, plain: true, bytes: info.size, mode: info.mode });
    else if (info) found.push({ ...entry, kind: 'special' });
    // A name that is not UTF-8, or a path that is too long, cannot be opened, and must not go missing in silence.
    else found.push(entry);
  }

  async function enter(path: string, real: string, isMatch: boolean): Promise<void> {
    const names = await view.names(real);
    if (names === undefined) found.push({ path, plain: false, bytes: 0, kind: 'unreadable-folder' });
    else if (options && names.length === 0 && isMatch && path !== '.') {
      found.push({ path, plain: false, bytes: 0, kind: 'empty-folder' });
    }
    for (const name of names?.toSorted() ?? []) {
      if (found.length > limit) return;
      await walk(posix.join(path, name), posix.join(real, name));
    }
  }

  async function blocked(path: string, real: string): Promise<FileEntry> {
    const isInside = !keepLinks && real !== '.' && (await resolveLink(view, real)) !== undefined;
    return { ...pattern.behindLink(path), kind: isInside ? 'link' : 'outside-link' };
  }

  // A name such as `app/[id].js` means that very file, if there is one.
  const start = (await descend(literal)) ?? (pattern.base === literal ? undefined : await descend(pattern.base));
  if (start?.isBlocked) found.push(await blocked(start.path, start.real));
  else if (start) await walk(start.path, start.real);
  return options ? found : found.map(({ path, plain, bytes }) => ({ path, plain, bytes }));
}
