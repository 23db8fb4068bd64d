import { existsSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { join, posix, relative } from 'node:path';
import { ProviderError } from '../events/errors.js';
import type { Input } from '../events/request.js';
import { messageOf } from '../util/message-of.js';
import { tidyPath } from '../util/paths.js';
import { filePattern, isWithin, pathPrefixes } from './file-patterns.js';
import { type Repository, repositoryEntries } from './input/repository.js';
import { gitPaths, isBareRepository, isIgnoredFolder, leadsToRepository } from './input/work-tree.js';
import type { TreeEntry, TreeNode } from './tree.js';
import { createPacer, fileBytes } from './tree.js';
import { repositoryProblem, workTreeTop } from './work-tree-top.js';

/** Matches a path up to its first `.git`. Some file systems ignore the case. */
const GIT_PATH = /^(.*?\/)??\.git(\/|$)/is;

interface Selection {
  /** Sorted by path, with each folder listed before what it holds. */
  readonly files: readonly TreeNode[];
  /** Each is made anew. Its own files could lead a task's git back to the original, so none of them is in `files`. */
  readonly repositories: readonly Repository[];
}

/** What a task gets a copy of. Nothing in the `skip` folders (absolute paths, such as closeout's state) is in it. */
export async function* inputEntries(
  input: Input,
  skip: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<TreeEntry> {
  const root = await realpath(input.dir).catch((error: unknown) => {
    throw new ProviderError('refused', `Cannot read the input folder: ${messageOf(error)}`);
  });
  const problem = input.git && repositoryProblem(root);
  if (problem) throw new ProviderError('refused', problem);
  const { files, repositories } = await select(root, input, skip);
  const pace = createPacer();
  for (const node of files) {
    yield node.kind === 'file' ? { ...node, bytes: fileBytes(join(root, node.path), node.size, pace) } : node;
  }
  for (const repository of repositories) yield* repositoryEntries(root, repository, signal);
}

async function select(root: string, input: Input, skip: readonly string[]): Promise<Selection> {
  const inGit = workTreeTop(root) !== undefined;
  if (!inGit && input.gitOnly) return { files: [], repositories: [] };
  const skipped = await Promise.all(skip.map(async (dir) => relative(root, await realpath(dir).catch(() => dir))));
  const excludes = input.exclude.map(filePattern);
  const isLeftOut = (path: string): boolean =>
    skipped.some((folder) => isWithin(path, tidyPath(folder))) || excludes.some((pattern) => pattern.matches(path));
  const seen = new Map<string, TreeNode | undefined>();
  const chosen = new Set<string>();
  const nested: string[] = [];
  const pace = createPacer();

  async function look(path: string): Promise<TreeNode | undefined> {
    if (seen.has(path)) return seen.get(path);
    await pace();
    // Git still lists a tracked file after its folder has become a symlink, which may lead anywhere.
    const parent = posix.dirname(path);
    const reachable = parent === '.' || (await look(parent))?.kind === 'folder';
    const file = reachable && !isLeftOut(path) ? describe(root, path) : undefined;
    seen.set(path, file);
    return file;
  }

  async function addFromGit(folder: string): Promise<void> {
    for (const name of await gitPaths(join(root, folder))) {
      const file = await look(tidyPath(`${folder}/${name}`));
      if (!file || file.path === folder) continue;
      chosen.add(file.path);
      // Git lists a submodule, or a repository that it does not track, as one entry.
      if (file.kind !== 'folder' || !existsSync(join(root, file.path, '.git'))) continue;
      nested.push(file.path);
      await addFromGit(file.path);
    }
  }

  async function addMatches(text: string): Promise<void> {
    // A part of a `.git` is of no use alone, so a pattern that starts in one stands for all of it.
    const pattern = filePattern(GIT_PATH.exec(filePattern(text).base)?.[0] ?? text);
    const found: TreeNode[] = [];
    const queue = pattern.base === '.' ? readdirSync(root) : [pattern.base];
    for (const path of queue) {
      const file = await look(path);
      if (file && pattern.matches(path)) found.push(file);
      if (file?.kind !== 'folder' || GIT_PATH.test(path) || !pattern.reaches(path)) continue;
      for (const name of readdirSync(join(root, path))) queue.push(`${path}/${name}`);
    }
    for (const { path } of pattern.preferLiteral(found)) chosen.add(path);
  }

  if (inGit) await addFromGit('.');
  // Whoever names an ignored folder, such as `dist`, means what is in it.
  const isWhole = !inGit || (chosen.size === 0 && !input.gitOnly && (await isIgnoredFolder(root)));
  for (const text of isWhole ? ['.'] : input.include) await addMatches(text);

  const paths = [...new Set([...chosen].flatMap(pathPrefixes))].sort();
  const named = [...(input.git ? ['.'] : []), ...paths.filter((path) => /(^|\/)\.git$/i.test(path)).map(posix.dirname)];
  // A repository is only whole with those of its submodules.
  const comesAlong = (folder: string): boolean =>
    named.some((outer) => isWithin(folder, outer)) && (input.git === true || !isLeftOut(`${folder}/.git`));
  const repositories = await bareRepositories(root, paths);
  for (const folder of new Set([...named, ...nested.filter(comesAlong)])) {
    if (isInBare(`${folder}/.git`, repositories)) continue;
    if (await leadsToRepository(join(root, folder, '.git'))) repositories.push({ folder, isBare: false });
    else if (input.git && folder === '.') throw new ProviderError('refused', `${root}/.git is no git repository.`);
  }
  const plain = paths.filter((path) => !GIT_PATH.test(path) && !isInBare(path, repositories));
  return { files: plain.flatMap((path) => seen.get(path) ?? []), repositories };
}

async function bareRepositories(root: string, paths: readonly string[]): Promise<Repository[]> {
  const found: Repository[] = [];
  const folders = paths.filter((path) => posix.basename(path) === 'HEAD').map(posix.dirname);
  for (const folder of folders.sort()) {
    if (!isInBare(folder, found) && (await isBareRepository(join(root, folder)))) found.push({ folder, isBare: true });
  }
  return found;
}

function isInBare(path: string, repositories: readonly Repository[]): boolean {
  return repositories.some(({ folder, isBare }) => isBare && path !== folder && isWithin(path, folder));
}

function describe(root: string, path: string): TreeNode | undefined {
  const stats = lstatSync(join(root, path), { throwIfNoEntry: false });
  if (!stats) {
    if (!path.includes('\uFFFD')) return undefined;
    throw new ProviderError('refused', `The name ${JSON.stringify(path)} is not UTF-8. Rename or exclude it.`);
  }
  const common = { path, mode: stats.mode & 0o777, size: 0, mtimeMs: stats.mtimeMs, target: null };
  if (stats.isFile()) return { ...common, kind: 'file', size: stats.size };
  if (stats.isDirectory()) return { ...common, kind: 'folder' };
  if (!stats.isSymbolicLink()) return undefined;
  return { ...common, kind: 'symlink', mode: 0o777, target: readlinkSync(join(root, path)) };
}
