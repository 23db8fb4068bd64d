import { createHash } from 'node:crypto';
import {
  closeSync,
  constants,
  fchmodSync,
  futimesSync,
  mkdirSync,
  openSync,
  readSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import type { Staged } from '../../events/report.js';
import type { Input } from '../../events/request.js';
import { hasCode } from '../../util/has-code.js';
import { messageOf } from '../../util/message-of.js';
import { createPacer, type InputFile, inputFiles, stagedOf } from '../input-files.js';
import { readClaim } from '../supervisor/control.js';
import { layoutOf, removeTrees } from './layout.js';
import { stateHome } from './state-home.js';

const CHUNK_BYTES = 2 ** 18;

/** Makes the workspace a copy of the input. No folder is made recursively, so a deleted host stays deleted. */
export async function stage(id: string, input: Input | null, signal: AbortSignal): Promise<Staged> {
  const { workspace, control } = layoutOf(id);
  if (typeof readClaim(control) === 'object') throw new ProviderError('refused', 'The task has already started.');
  const earlier = await readdir(workspace);
  if (earlier.length > 0) await removeTrees(earlier.map((name) => join(workspace, name)));
  if (!input) return stagedOf([], () => '');
  try {
    const files = await inputFiles(input, [stateHome(), dirname(id)]);
    const digests = await copyAll(files, input.dir, workspace, signal);
    return stagedOf(files, ({ path }) => digests.get(path) ?? '');
  } catch (error) {
    if (!hasCode(error, 'EACCES')) throw error;
    throw new ProviderError('refused', `Cannot copy the input (${messageOf(error)}). Exclude it, or make it readable.`);
  }
}

/** Gives the SHA-256 of each file. Each is read once, so the digest is of the very bytes that the task gets. */
async function copyAll(
  files: readonly InputFile[],
  from: string,
  to: string,
  signal: AbortSignal,
): Promise<Map<string, string>> {
  const digests = new Map<string, string>();
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  const pace = createPacer(signal);

  async function copyFile({ path, mode, mtimeMs }: InputFile): Promise<void> {
    const hash = createHash('sha256');
    const source = openSync(join(from, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    let copy: number | undefined;
    try {
      copy = openSync(join(to, path), 'wx', mode);
      for (let length = readSync(source, buffer); length > 0; length = readSync(source, buffer)) {
        hash.update(buffer.subarray(0, length));
        writeFileSync(copy, buffer.subarray(0, length));
        await pace();
      }
      // The copy gets the original's mode whatever the umask, and its times, which tools such as make compare.
      fchmodSync(copy, mode);
      futimesSync(copy, new Date(), new Date(mtimeMs));
    } finally {
      closeSync(source);
      if (copy !== undefined) closeSync(copy);
    }
    digests.set(path, hash.digest('hex'));
  }

  for (const file of files) {
    await pace();
    if (file.target !== null) symlinkSync(file.target, join(to, file.path));
    else if (file.kind === 'folder') mkdirSync(join(to, file.path), file.mode | 0o700);
    else await copyFile(file);
  }
  return digests;
}
