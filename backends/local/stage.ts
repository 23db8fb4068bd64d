import {
  chmodSync,
  closeSync,
  fchmodSync,
  futimesSync,
  linkSync,
  mkdirSync,
  openSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import type { Staged } from '../../events/report.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import { readClaim } from '../supervisor/control-folder.js';
import { createPacer, type OnStaged, stageTree, type TreeEntry } from '../tree.js';
import { layoutOf, removeTrees } from './layout.js';

/** Makes the workspace a copy of a tree. No folder is made recursively, so a deleted host stays deleted. */
export async function stage(
  id: string,
  tree: AsyncIterable<TreeEntry> | null,
  signal: AbortSignal,
  onStaged?: OnStaged,
): Promise<Staged> {
  const { workspace, control } = layoutOf(id);
  if (typeof readClaim(control) === 'object') throw new ProviderError('refused', 'The task has already started.');
  const earlier = await readdir(workspace);
  if (earlier.length > 0) await removeTrees(earlier.map((name) => join(workspace, name)));
  try {
    return await stageTree(tree ?? [], (entries) => writeTree(workspace, entries, signal), onStaged);
  } catch (error) {
    if (!hasCode(error, 'EACCES')) throw error;
    throw new ProviderError('refused', `Cannot copy the input (${messageOf(error)}). Exclude it, or make it readable.`);
  }
}

export async function writeTree(root: string, entries: AsyncIterable<TreeEntry>, signal: AbortSignal): Promise<void> {
  const pace = createPacer(signal);
  const folders: TreeEntry[] = [];
  for await (const entry of entries) {
    await pace();
    const place = join(root, entry.path);
    if (entry.kind === 'symlink') symlinkSync(entry.target ?? '', place);
    else if (entry.kind === 'hardlink') linkSync(join(root, entry.target ?? ''), place);
    else if (entry.kind === 'folder') {
      mkdirSync(place, 0o700);
      folders.push(entry);
    } else await writeFile(place, entry, pace);
  }
  // A folder gets its mode and time only once it is filled, and before the one that holds it may be closed.
  for (const { path, mode, mtimeMs } of folders.reverse()) {
    utimesSync(join(root, path), new Date(), mtimeMs / 1000);
    chmodSync(join(root, path), mode);
  }
}

async function writeFile(place: string, { mode, mtimeMs, bytes }: TreeEntry, pace: () => Promise<void>): Promise<void> {
  const file = openSync(place, 'wx', mode);
  try {
    for await (const piece of bytes ?? []) {
      writeFileSync(file, piece);
      await pace();
    }
    // The copy gets the original's mode whatever the umask, and its times, which tools such as make compare.
    fchmodSync(file, mode);
    futimesSync(file, new Date(), mtimeMs / 1000);
  } finally {
    closeSync(file);
  }
}
