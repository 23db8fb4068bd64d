import { execFile } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { dirname, join, posix, relative } from 'node:path';
import { promisify } from 'node:util';
import { ProviderError } from '../events/errors.js';
import type { Input } from '../events/request.js';
import { messageOf } from '../util/message-of.js';
import { tidyPath } from '../util/paths.js';
import { filePattern, isWithin, pathPrefixes } from './file-patterns.js';
import type { TreeEntry, TreeNode } from './tree.js';
import { createPacer, fileBytes } from './tree.js';

/**
 * What a task gets a copy of, sorted by path, with each folder listed before what it holds. Nothing in the `skip`
 * folders (absolute paths, such as closeout's state) is listed.
 */
export async function inputFiles(input: Input, skip: readonly string[] = []): Promise<TreeNode[]> {
  const root = await realpath(input.dir).catch((error: unknown) => {
    throw new ProviderError('refused', `Cannot read the input folder: ${messageOf(error)}`);
  });
  const inGit = isInWorkTree(root);
  if (!inGit && input.gitOnly) return [];
  const skipped = await Promise.all(skip.map(async (dir) => relative(root, await realpath(dir).catch(() => dir))));
  const excludes = input.exclude.map(filePattern);
  const isLeftOut = (path: string): boolean =>
    skipped.some((folder) => isWithin(path, tidyPath(folder))) || excludes.some((pattern) => pattern.matches(path));
  const seen = new Map<string, TreeNode | undefined>();
  const chosen = new Set<string>();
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
      if (file.kind === 'folder' && existsSync(join(root, file.path, '.git'))) await addFromGit(file.path);
    }
  }

  async function addMatches(text: string): Promise<void> {
    const pattern = filePattern(text);
    const found: TreeNode[] = [];
    const queue = pattern.base === '.' ? readdirSync(root) : [pattern.base];
    for (const path of queue) {
      const file = await look(path);
      if (file && pattern.matches(path)) found.push(file);
      if (file?.kind !== 'folder' || !pattern.reaches(path)) continue;
      for (const name of readdirSync(join(root, path))) queue.push(`${path}/${name}`);
    }
    for (const { path } of pattern.preferLiteral(found)) chosen.add(path);
  }

  if (inGit) await addFromGit('.');
  // Whoever names an ignored folder, such as `dist`, means what is in it.
  const isWhole = !inGit || (chosen.size === 0 && !input.gitOnly && (await isIgnoredFolder(root)));
  for (const text of isWhole ? ['.'] : input.include) await addMatches(text);
  return [...new Set([...chosen].flatMap(pathPrefixes))].sort().flatMap((path) => seen.get(path) ?? []);
}

/** The input with its bytes, ready to be copied into a host. */
export async function* inputEntries(input: Input, skip: readonly string[]): AsyncGenerator<TreeEntry> {
  const pace = createPacer();
  for (const node of await inputFiles(input, skip)) {
    yield node.kind === 'file' ? { ...node, bytes: fileBytes(join(input.dir, node.path), node.size, pace) } : node;
  }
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

/**
 * Looks for a `.git` at or above the folder. Git is not asked, because a git that is missing or refuses must not turn
 * into "copy the ignored files too".
 */
function isInWorkTree(dir: string): boolean {
  return existsSync(join(dir, '.git')) || (dirname(dir) !== dir && isInWorkTree(dirname(dir)));
}

/** What git tracks or does not ignore in a folder, relative to it. */
async function gitPaths(dir: string): Promise<string[]> {
  try {
    const { stdout } = await git(dir, ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
    return stdout.split('\0').filter(Boolean);
  } catch (error) {
    throw new ProviderError('refused', `${dir} is in a git work tree, but git cannot list it: ${messageOf(error)}`);
  }
}

async function isIgnoredFolder(dir: string): Promise<boolean> {
  if (existsSync(join(dir, '.git'))) return false;
  return git(dir, ['check-ignore', '--quiet', dir]).then(
    () => true,
    () => false,
  );
}

function git(cwd: string, args: readonly string[]): Promise<{ stdout: string }> {
  // A git hook sets these, and they would point each submodule at the outer repository.
  const env = { ...process.env, GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const options = { cwd, env, maxBuffer: Number.POSITIVE_INFINITY };
  return promisify(execFile)('git', ['-c', 'core.fsmonitor=false', ...args], options);
}
