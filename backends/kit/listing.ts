import { posix } from 'node:path';
import type { FileEntry } from '../../events/report.js';
import { tidyPath } from '../../util/paths.js';
import { checkedPath } from '../checks.js';
import { filePattern, pathPrefixes } from '../file-patterns.js';
import type { FileListOptions } from '../host.js';
import { listMatches, type PathInfo, type WorkspaceView } from '../list-files.js';
import { malformed, parseBlob } from './answer.js';
import type { Link } from './link.js';

const KINDS: Readonly<Record<number, PathInfo['kind']>> = { 8: 'file', 4: 'folder', 10: 'symlink' };
/** Deeper than a path can go. */
const ANY_DEPTH = 4096;

/** Reads what `stat` prints in `co_stat_format`. */
export function parseStats(text: string): Map<string, PathInfo> {
  const stats = new Map<string, PathInfo>();
  if (text === '') return stats;
  if (!text.startsWith('//') || !text.endsWith('\n')) throw malformed('it lists no files');
  for (const record of text.slice(2, -1).split('\n//')) {
    const [, hex, size, path] = /^([0-9a-f]{1,8}) (\d{1,15}) (\..*)$/s.exec(record) ?? [];
    if (hex === undefined || path === undefined) throw malformed('a file is not described');
    const mode = Number.parseInt(hex, 16);
    stats.set(tidyPath(path), { kind: KINDS[mode >>> 12] ?? 'special', size: Number(size), mode: mode & 0o777 });
  }
  return stats;
}

/** Paths as `xargs -0` reads them. */
export function pathList(paths: Iterable<string>): { text: string } {
  return { text: [...paths].map((path) => `./${path}\0`).join('') };
}

/** Describes these paths and every folder on the way to them, in one call. What lies behind a symlink is not to be trusted. */
export async function statPaths(link: Link, paths: readonly string[]): Promise<Map<string, PathInfo>> {
  const [answer] = await link.job('read', pathList(new Set(paths.flatMap(pathPrefixes))), 'stat');
  if (answer === 'missing') return new Map();
  if (answer === 'linked') return new Map([['.', { kind: 'symlink', size: 0, mode: 0 }]]);
  return parseStats(`${await link.read(parseBlob(answer))}`);
}

/** Whether a folder's mode keeps its owner out, which hides what is in it. */
export function isClosed(info: PathInfo | undefined): boolean {
  return info?.kind === 'folder' && (info.mode & 0o100) === 0;
}

export async function listFiles(
  link: Link,
  text: string,
  limit: number,
  options?: FileListOptions,
): Promise<FileEntry[]> {
  const literal = checkedPath(text);
  const paths = await statPaths(link, [literal]);
  const asked = new Set(['.', ...pathPrefixes(literal)]);
  const names = new Map<string, string[] | undefined>();
  const targets = new Map<string, string>();
  // A glob is first read only as deep as it reaches. A folder that it matches is then read whole.
  const { base } = filePattern(literal);
  const reach =
    base === literal || literal.includes('**') ? ANY_DEPTH : pathPrefixes(literal).length - pathPrefixes(base).length;

  async function read(folder: string, depth: number): Promise<void> {
    const [answer] = await link.job('read', { text: '' }, 'list', `./${folder}`, depth);
    const [stats = '', ...rest] = `${await link.read(parseBlob(answer))}`.split('\0');
    const closed: string[] = [];
    for (let index = 0; index + 2 < rest.length; index += 2) {
      const [path = '', target = ''] = rest.slice(index, index + 2);
      if (target === '') closed.push(tidyPath(path));
      else targets.set(tidyPath(path), target.slice(0, -1));
    }
    if (rest.at(-1) !== '0\n' && closed.length === 0)
      throw new Error(`${JSON.stringify(folder)} could not be listed whole.`);
    const deepest = pathPrefixes(folder).length + depth;
    for (const [path, info] of parseStats(stats)) {
      paths.set(path, info);
      if (path !== folder) names.get(posix.dirname(path))?.push(posix.basename(path));
      if (info.kind === 'folder' && pathPrefixes(path).length < deepest) names.set(path, []);
    }
    for (const path of closed) names.set(path, undefined);
    if (!names.has(folder)) names.set(folder, undefined);
  }

  const view: WorkspaceView = {
    roots: [`${link.root}/workspace`],
    async look(path) {
      const parent = posix.dirname(path);
      if (!paths.has(path) && !asked.has(path) && !names.has(parent)) {
        asked.add(path);
        const info = (await statPaths(link, [path])).get(path);
        if (info) paths.set(path, info);
      }
      // Behind a closed folder, a path stands for one, so that the listing names it.
      if (paths.has(path) || !isClosed(paths.get(parent))) return paths.get(path);
      paths.set(path, { kind: 'folder', size: 0, mode: 0 });
      names.set(path, undefined);
      return paths.get(path);
    },
    async names(folder) {
      if (!names.has(folder)) await read(folder, folder === base ? reach : ANY_DEPTH);
      return names.get(folder);
    },
    async readLink(path) {
      if (!targets.has(path)) await read(posix.dirname(path), 1);
      return targets.get(path) ?? '';
    },
  };
  return listMatches(view, literal, limit, options);
}
