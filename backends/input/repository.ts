import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, posix, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { pathPrefixes } from '../file-patterns.js';
import type { TreeEntry } from '../tree.js';
import { configText, privateSettings, type Setting } from './config.js';
import { askGit, git } from './git.js';
import { packObjects } from './pack.js';

/** A repository in the input: the folder is its work tree or, if it is bare, the repository itself. */
export interface Repository {
  readonly folder: string;
  readonly isBare: boolean;
}

interface Source {
  /** Where git is run. */
  readonly dir: string;
  /** What belongs to this work tree alone, such as the index. */
  readonly gitDir: string;
  /** What all the work trees of the repository share. */
  readonly commonDir: string;
}

/** Small files, by their paths in the repository. */
type Files = Record<string, string | Buffer>;

/** What git keeps about a merge, rebase, cherry-pick, revert or bisection that is under way. */
const OPERATION =
  /^(MERGE_(HEAD|MODE|MSG)|(CHERRY_PICK|REVERT|REBASE)_HEAD|BISECT_\w+|rebase-(merge|apply)|sequencer)$/;
const OBJECT_ID = /^[0-9a-f]{40,64}\b/gm;

/**
 * A new repository with the history, index and state of the user's. It is made from what git says and a few named
 * files, so that no way back to the original, hook or credential comes along.
 */
export async function* repositoryEntries(
  root: string,
  { folder, isBare }: Repository,
  signal?: AbortSignal,
): AsyncGenerator<TreeEntry> {
  const dir = join(root, folder);
  const packs = new Map<string, FileHandle>();
  try {
    const { files, indexMs } = await readRepository(dir, isBare, packs, signal).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw new ProviderError('refused', `Cannot copy the git repository of ${dir}: ${messageOf(error)}`);
    });
    const top = isBare ? folder : posix.join(folder, '.git');
    // Git compares the index's own time with those of the files, to know which of them it must read again.
    const node = (path: string) => ({ path: posix.join(top, path), mtimeMs: indexMs, target: null });
    const folders = ['objects/pack', 'refs/heads', 'refs/tags', 'hooks', ...Object.keys(files).map(posix.dirname)];
    for (const path of new Set([...(isBare ? [] : ['.']), ...folders.flatMap(pathPrefixes)])) {
      yield { ...node(path), kind: 'folder', mode: 0o755, size: 0 };
    }
    for (const [path, content] of Object.entries(files)) {
      const bytes = Buffer.from(content);
      yield { ...node(path), kind: 'file', mode: 0o644, size: bytes.length, bytes: Readable.from([bytes]) };
    }
    for (const [name, file] of packs) {
      const { size } = await file.stat();
      yield { ...node(`objects/pack/${name}`), kind: 'file', mode: 0o444, size, bytes: file.createReadStream() };
    }
  } finally {
    await Promise.all([...packs.values()].map((file) => file.close()));
  }
}

async function readRepository(
  dir: string,
  isBare: boolean,
  packs: Map<string, FileHandle>,
  signal?: AbortSignal,
): Promise<{ files: Files; indexMs: number }> {
  const place = async (flag: string): Promise<string> => resolve(dir, await git(dir, ['rev-parse', flag]));
  const source: Source = { dir, gitDir: await place('--git-dir'), commonDir: await place('--git-common-dir') };
  const indexMs = statSync(join(source.gitDir, 'index'), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
  const settings: Setting[] = [...(await privateSettings(dir)), ['core.bare', `${isBare}`]];
  const state = { ...(await refFiles(dir)), ...(isBare ? {} : operationFiles(source)) };
  const files: Files = {
    ...state,
    ...copies(source.commonDir, ['shallow', 'info/grafts', 'info/attributes']),
    ...(isBare ? {} : await workTreeFiles(source)),
    config: configText([...settings, ...(isBare ? [] : await filterSettings(dir))]),
  };

  // An operation's files can name objects that are gone.
  const named = Object.values(state).flatMap((content) => `${content}`.match(OBJECT_ID) ?? []);
  const found = await git(dir, ['cat-file', '--batch-check=%(objectname)'], { lines: named });
  const tips = found.split('\n').filter((line) => /^\w+$/.test(line));
  await packObjects(source, tips, packs, signal);
  // This mark tells git that a partial clone lacks objects on purpose.
  if (settings.some(([key]) => /\.(promisor|partialclone)$/.test(key))) {
    for (const name of packs.keys()) files[`objects/pack/${posix.parse(name).name}.promisor`] = '';
  }
  return { files, indexMs };
}

/** `HEAD` and every ref but the stash, which can hold ignored files. */
async function refFiles(dir: string): Promise<Files> {
  const branch = await askGit(dir, ['symbolic-ref', '--quiet', 'HEAD']);
  const files: Files = { HEAD: `${branch ? `ref: ${branch}` : await git(dir, ['rev-parse', '--verify', 'HEAD'])}\n` };
  let packed = '';
  for (const line of (await git(dir, ['for-each-ref', '--format=%(objectname) %(refname) %(symref)'])).split('\n')) {
    const [id, name, target] = line.split(' ');
    if (name === undefined || name === 'refs/stash') continue;
    if (target) files[name] = `ref: ${target}\n`;
    else packed += `${id} ${name}\n`;
  }
  return { ...files, 'packed-refs': packed };
}

function operationFiles({ gitDir }: Source): Files {
  const names = readdirSync(gitDir).filter((name) => OPERATION.test(name));
  // `git status` names a detached HEAD after the last checkout. Other lines of the reflog can hold URLs with passwords.
  const reflog = `${copies(gitDir, ['logs/HEAD'])['logs/HEAD'] ?? ''}`.split('\n');
  const checkout = reflog.filter((line) => line.includes('\tcheckout: moving from ')).at(-1);
  return { ...copies(gitDir, names), ...(checkout && { 'logs/HEAD': `${checkout.replace(/^\w+ (\w+)/, '$1 $1')}\n` }) };
}

/** The index, and the rules for what is checked out and ignored, with the user's global ones first. */
async function workTreeFiles({ dir, gitDir, commonDir }: Source): Promise<Files> {
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'git/ignore');
  const global = (await askGit(dir, ['config', '--path', 'core.excludesFile'])) ?? usual;
  const rules = [resolve(dir, global), join(commonDir, 'info/exclude')]
    .filter((path) => existsSync(path) && statSync(path).isFile())
    .map((path) => readFileSync(path, 'utf8').replace(/^\uFEFF/, ''));
  const shared = readdirSync(gitDir).filter((name) => name.startsWith('sharedindex.'));
  return { ...copies(gitDir, ['index', ...shared, 'info/sparse-checkout']), 'info/exclude': rules.join('\n') };
}

/**
 * A filter such as Git LFS is a command, and is not copied. Without it git would take each filtered file for changed,
 * unless it trusts the size and the modification time, which a copy keeps.
 */
async function filterSettings(dir: string): Promise<Setting[]> {
  const filtered = await git(dir, ['ls-files', '--', '.', ':(exclude,attr:!filter)', ':(exclude,attr:-filter)']);
  return filtered === '' ? [] : [['core.checkstat', 'minimal']];
}

/** The files that exist at or below these paths. */
function copies(dir: string, paths: readonly string[]): Files {
  const files: Files = {};
  const queue = [...paths];
  for (const path of queue) {
    const stats = statSync(join(dir, path), { throwIfNoEntry: false });
    if (stats?.isFile()) files[path] = readFileSync(join(dir, path));
    if (stats?.isDirectory()) queue.push(...readdirSync(join(dir, path)).map((name) => `${path}/${name}`));
  }
  return files;
}
