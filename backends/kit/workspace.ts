import type { Staged } from '../../events/report.js';
import { tidyPath } from '../../util/paths.js';
import type { WorkspaceRead } from '../host.js';
import { checkpointOf, extracted, nodeOf, packed, tarEntriesOf } from '../tar.js';
import { type OnStaged, stageTree, type TreeEntry } from '../tree.js';
import { parseBlob } from './answer.js';
import type { Link } from './link.js';
import { parseStats } from './listing.js';
import { words } from './scripts.js';

/** Makes the workspace a copy of a tree. */
export async function stage(link: Link, tree: AsyncIterable<TreeEntry> | null, onStaged?: OnStaged): Promise<Staged> {
  const closing: string[] = [];
  /** BusyBox's tar gives a folder its mode at once, and then cannot fill a closed one. */
  async function* opened(entries: AsyncIterable<TreeEntry>): AsyncGenerator<TreeEntry> {
    for await (const entry of entries) {
      const isClosed = entry.kind === 'folder' && (entry.mode & 0o700) !== 0o700;
      if (isClosed) closing.push(`chmod ${entry.mode.toString(8)} ${words(`./${entry.path}`)}\n`);
      yield isClosed ? { ...entry, mode: entry.mode | 0o700 } : entry;
    }
  }
  async function* script(): AsyncGenerator<Uint8Array> {
    yield Buffer.from(closing.reverse().join(''));
  }
  // An upload needs its folder, which the first verb makes.
  await link.ask('report', 0);
  return stageTree(
    tree ?? [],
    async (entries) => {
      if (tree === null) await link.job('unpack', { text: '' }, { text: '' });
      else await link.job('unpack', packed(tarEntriesOf(opened(entries))), script());
    },
    onStaged,
  );
}

export async function readWorkspace(link: Link): Promise<WorkspaceRead> {
  const [first, second] = await link.job('archive');
  if (first === 'linked' || first === 'missing')
    return { refused: first === 'linked' ? 'not-a-plain-file' : 'not-found' };
  const odd = parseStats(`${await link.read(parseBlob(first))}`);
  const archive = parseBlob(second);
  return checkpointOf(async function* (leaveOut): AsyncGenerator<TreeEntry> {
    for (const [path, { kind }] of odd) if (kind === 'special') leaveOut(path);
    for await (const { header, body } of extracted(link.stream(archive))) {
      const path = tidyPath(header.name);
      const node = nodeOf(header);
      if (node === undefined) leaveOut(path);
      else if (path !== '.') {
        const target = node.kind === 'hardlink' ? tidyPath(node.target ?? '') : node.target;
        // What was closed has been opened for tar, and gets its own mode back.
        const mode = odd.get(path)?.mode ?? node.mode;
        yield { ...node, path, target, mode, ...(node.kind === 'file' && { bytes: body }) };
      }
    }
  });
}
