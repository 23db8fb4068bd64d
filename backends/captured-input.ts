import { mkdtemp, realpath } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { badRequest } from '../events/errors.js';
import { defaults } from '../events/limits.js';
import type { Input } from '../events/request.js';
import { messageOf } from '../util/message-of.js';
import { inputEntries } from './input-files.js';
import { removeTrees } from './local/layout.js';
import { writeTree } from './local/stage.js';
import { stateHome } from './state-home.js';
import { packed, tarEntriesOf, treeOf } from './tar.js';
import type { TreeEntry } from './tree.js';

const limitBytes = defaults.maxCheckpointBytes;

/** What a host would copy of the input now, as a tar archive, without the folders in `skip`. An abort's reason is thrown as it is. */
export async function* archiveOf(
  input: Input,
  skip: readonly string[],
  signal?: AbortSignal,
): AsyncGenerator<Uint8Array> {
  async function* entries(): AsyncGenerator<TreeEntry> {
    let total = 0;
    for await (const entry of inputEntries(input, [stateHome(), ...skip], signal)) {
      total += entry.size;
      if (total > limitBytes)
        throw new Error(`${entry.path} takes it over the limit of ${limitBytes / 2 ** 30} GiB. Exclude some of it`);
      yield entry;
    }
  }
  try {
    for await (const piece of packed(tarEntriesOf(entries()))) {
      signal?.throwIfAborted();
      yield piece;
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw badRequest(`Cannot capture the input: ${messageOf(error).replace(/\.$/, '')}.`, error);
  }
}

/** Lends an archive's files as an input folder, for a host that takes no archive. */
export async function withUnpacked<Result>(
  archive: AsyncIterable<Uint8Array>,
  signal: AbortSignal,
  use: (input: Input) => Promise<Result>,
): Promise<Result> {
  const dir = await realpath(await mkdtemp(join(tmpdir(), 'closeout-input-')));
  try {
    await writeTree(dir, treeOf(archive), signal);
    // The choice was made at the capture, so files that git ignores are copied too.
    return await use({ dir, include: ['.'], exclude: [], gitOnly: false });
  } finally {
    await removeTrees([dir]);
  }
}
