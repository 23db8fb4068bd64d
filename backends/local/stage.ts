import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { mkdir, open, readdir, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf, ProviderError } from '../../events/errors.js';
import type { Staged } from '../../events/report.js';
import type { Input } from '../../events/request.js';
import { isWithin } from '../file-patterns.js';
import { type InputFile, inputFiles, stagedOf } from '../input-files.js';
import { hasCode, readClaim } from '../supervisor/control.js';
import { layoutOf, removeTrees } from './layout.js';
import { realPath } from './root.js';
import { stateHome } from './state-home.js';

const COPIES_AT_ONCE = 8;
const CHUNK_BYTES = 2 ** 18;

/** Makes the workspace a copy of the input. No folder is made recursively, so a deleted host stays deleted. */
export async function stage(id: string, input: Input | null, signal: AbortSignal): Promise<Staged> {
  const { workspace, control } = layoutOf(id);
  if (typeof readClaim(control) === 'object') throw new ProviderError('refused', 'The task has already started.');
  const earlier = await readdir(workspace);
  if (earlier.length > 0) await removeTrees(earlier.map((name) => join(workspace, name)));
  if (!input) return stagedOf([], () => '');
  try {
    // An input that lies inside the state folder was named on purpose, and holds none of the state.
    const dir = realPath(input.dir);
    const skip = [realPath(stateHome()), dirname(id)].filter((folder) => isWithin(folder, dir) || dir === '/');
    const files = await inputFiles(input, skip);
    const digests = await copyAll(files, dir, workspace, signal);
    return stagedOf(files, ({ path }) => digests.get(path) ?? '');
  } catch (error) {
    if (!hasCode(error, 'EACCES')) throw error;
    throw new ProviderError('refused', `Cannot copy the input (${messageOf(error)}). Exclude it, or make it readable.`);
  }
}

async function copyAll(
  files: readonly InputFile[],
  from: string,
  to: string,
  signal: AbortSignal,
): Promise<Map<string, string>> {
  for (const { path, kind, mode } of files) {
    signal.throwIfAborted();
    if (kind === 'folder') await mkdir(join(to, path), mode | 0o700);
  }
  const digests = new Map<string, string>();
  const queue = files.values();
  let hasFailed = false;
  const work = async (): Promise<void> => {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    for (const file of queue) {
      if (hasFailed) return;
      signal.throwIfAborted();
      const [source, copy] = [join(from, file.path), join(to, file.path)];
      if (file.target !== null) await symlink(file.target, copy);
      if (file.kind === 'file') digests.set(file.path, await copyFile(file, source, copy, buffer, signal));
    }
  };
  const workers = Array.from({ length: COPIES_AT_ONCE }, work);
  // A repeat must not meet the writes of a copy that has already failed.
  await Promise.all(workers).finally(() => {
    hasFailed = true;
    return Promise.allSettled(workers);
  });
  return digests;
}

/** Reads the source once, so that the digest is of the very bytes that the task gets. */
async function copyFile(
  file: InputFile,
  from: string,
  to: string,
  buffer: Buffer,
  signal: AbortSignal,
): Promise<string> {
  const hash = createHash('sha256');
  const source = await open(from, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const copy = await open(to, 'wx', file.mode);
    try {
      for (let read = await source.read(buffer); read.bytesRead > 0; read = await source.read(buffer)) {
        signal.throwIfAborted();
        const bytes = buffer.subarray(0, read.bytesRead);
        hash.update(bytes);
        await copy.writeFile(bytes);
      }
      // The umask has no say, and tools such as make compare times.
      await Promise.all([copy.chmod(file.mode), copy.utimes(new Date(), new Date(file.mtimeMs))]);
    } finally {
      await copy.close();
    }
  } finally {
    await source.close();
  }
  return hash.digest('hex');
}
