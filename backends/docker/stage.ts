import type { Staged } from '../../events/report.js';
import { tarEntriesOf } from '../tar.js';
import { type OnStaged, stageTree, type TreeEntry } from '../tree.js';
import { type Entry, statPath, writeArchive } from './archive.js';
import { execInContainer, needWaiting } from './boot.js';
import type { Target } from './container.js';
import { ROOT, scriptArgv, UNSTAGED, WORKSPACE } from './supervisor.js';

/** Copies a tree into the workspace, for the container's user to own. */
export async function stage(
  target: Target,
  tree: AsyncIterable<TreeEntry> | null,
  onStaged?: OnStaged,
): Promise<Staged> {
  const { owner } = await needWaiting(target);

  async function write(entries: AsyncIterable<TreeEntry>): Promise<void> {
    if (tree === null) return;
    if ((await statPath(target, UNSTAGED))?.size !== 0) await emptyWorkspace(target);
    const files = tarEntriesOf(fromRoot(entries), owner);
    try {
      const first = await files.next();
      if (!first.done) await writeArchive(target, '/', marked(first.value, files));
    } finally {
      await files.return(undefined);
    }
  }
  return stageTree(tree ?? [], write, onStaged);
}

/** An earlier try may have left files that the input no longer has, and that the digest would not cover. */
async function emptyWorkspace(target: Target): Promise<void> {
  const { exitCode, output } = await execInContainer(target, scriptArgv('emptyWorkspace', ROOT, WORKSPACE));
  if (exitCode !== 0) throw new Error(`Cannot empty the workspace: ${output}`);
}

/** The mark comes first, so that even an archive that is cut short leaves it. */
async function* marked(first: Entry, rest: AsyncIterable<Entry>): AsyncGenerator<Entry> {
  yield { header: { name: UNSTAGED.slice(1) }, body: Buffer.from('no longer') };
  yield first;
  yield* rest;
}

/** Docker refuses a symlink that leads out of the folder that it unpacks into, and none leads out of `/`. */
async function* fromRoot(entries: AsyncIterable<TreeEntry>): AsyncGenerator<TreeEntry> {
  const inWorkspace = (path: string | null): string => `${WORKSPACE.slice(1)}/${path}`;
  for await (const entry of entries) {
    const target = entry.kind === 'hardlink' ? inWorkspace(entry.target) : entry.target;
    yield { ...entry, path: inWorkspace(entry.path), target };
  }
}
