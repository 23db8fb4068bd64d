import { type FileHandle, mkdtemp, open, readdir, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { git } from './git.js';

/**
 * Packs what the index and the `tips` lead to, borrowed objects too, and adds the open files to `files` by name, for
 * the caller to close. They are on no path by then, so a reader that stops halfway leaves nothing behind.
 */
export async function packObjects(
  { dir, commonDir }: { readonly dir: string; readonly commonDir: string },
  tips: readonly string[],
  files: Map<string, FileHandle>,
  signal?: AbortSignal,
): Promise<void> {
  const scratch = await mkdtemp(join(tmpdir(), 'closeout-git-'));
  try {
    // Git drafts a pack in its object folder, so the user's is only lent to it. The quotes allow a colon in the path.
    const env = {
      GIT_OBJECT_DIRECTORY: scratch,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: `"${join(commonDir, 'objects').replace(/["\\]/g, '\\$&')}"`,
    };
    const what = ['--revs', '--indexed-objects', '--missing=allow-promisor', '--non-empty'];
    // With no search for new deltas, packing is quick and gives the same bytes each time.
    const how = ['--quiet', '--window=0', '--delta-base-offset'];
    await git(dir, ['pack-objects', ...what, ...how, join(scratch, 'pack')], { env, lines: tips, signal });
    const names = (await readdir(scratch)).filter((name) => name.startsWith('pack-'));
    for (const name of names.sort()) files.set(name, await open(join(scratch, name)));
  } finally {
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
  }
}
