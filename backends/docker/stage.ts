import type { Staged } from '../../events/report.js';
import { type OnStaged, stageTree, type TreeEntry } from '../tree.js';
import { type Entry, writeArchive } from './archive.js';
import { execInContainer, needWaiting } from './boot.js';
import type { Target } from './container.js';
import { ROOT, scriptArgv, WORKSPACE } from './supervisor.js';

const TYPES = { file: 'file', symlink: 'symlink', folder: 'directory', hardlink: 'link' } as const;

/** Copies a tree into the workspace, for the container's user to own. */
export async function stage(
  target: Target,
  tree: AsyncIterable<TreeEntry> | null,
  onStaged?: OnStaged,
): Promise<Staged> {
  const { owner } = await needWaiting(target);

  async function* headed(entries: AsyncIterable<TreeEntry>): AsyncGenerator<Entry> {
    for await (const { path: name, kind, mode, size, target: linkname, mtimeMs, bytes } of entries) {
      const header = { name, type: TYPES[kind], mode, size, linkname: linkname ?? undefined, mtime: new Date(mtimeMs) };
      yield { header: { ...header, ...owner }, body: bytes };
    }
  }

  async function write(entries: AsyncIterable<TreeEntry>): Promise<void> {
    if (tree === null) return;
    // An earlier try may have left files that the input no longer has, and that the digest would not cover.
    const { exitCode, output } = await execInContainer(target, scriptArgv('emptyWorkspace', ROOT, WORKSPACE));
    if (exitCode !== 0) throw new Error(`Cannot empty the workspace: ${output}`);
    await writeArchive(target, WORKSPACE, headed(entries));
  }
  return stageTree(tree ?? [], write, onStaged);
}
