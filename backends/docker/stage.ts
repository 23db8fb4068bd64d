import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import type { Staged } from '../../events/report.js';
import type { Input } from '../../events/request.js';
import { type InputFile, inputFiles, stagedOf } from '../input-files.js';
import { type Entry, writeArchive } from './archive.js';
import { execInContainer, needWaiting } from './boot.js';
import type { Target } from './container.js';
import { ROOT, scriptArgv, WORKSPACE } from './supervisor.js';

const TYPES = { file: 'file', symlink: 'symlink', folder: 'directory' } as const;

/** Copies the input into the workspace, for the container's user to own. Nothing in the `skip` folders is copied. */
export async function stageInput(target: Target, input: Input | null, skip: readonly string[]): Promise<Staged> {
  const { owner } = await needWaiting(target);
  const files = input ? await inputFiles(input, skip) : [];
  const hashes = new Map<string, string>();

  async function* bytesOf(dir: string, file: InputFile): AsyncGenerator<Uint8Array> {
    const hash = createHash('sha256');
    let size = 0;
    for await (const piece of createReadStream(join(dir, file.path))) {
      size += piece.length;
      if (size > file.size) break;
      hash.update(piece);
      yield piece;
    }
    if (size !== file.size) throw new Error(`${JSON.stringify(file.path)} changed while it was being copied.`);
    hashes.set(file.path, hash.digest('hex'));
  }

  function* entries(dir: string): Generator<Entry> {
    for (const file of files) {
      const { path: name, mode, size, target: linkname } = file;
      const header = {
        name,
        type: TYPES[file.kind],
        mode,
        size,
        linkname: linkname ?? undefined,
        mtime: new Date(file.mtimeMs),
        ...owner,
      };
      yield file.kind === 'file' ? { header, body: bytesOf(dir, file) } : { header };
    }
  }

  if (input) {
    // An earlier try may have left files that the input no longer has, and that the digest would not cover.
    const { exitCode, output } = await execInContainer(target, scriptArgv('emptyWorkspace', ROOT, WORKSPACE));
    if (exitCode !== 0) throw new Error(`Cannot empty the workspace: ${output}`);
    await writeArchive(target, WORKSPACE, entries(input.dir));
  }
  return stagedOf(files, ({ path }) => hashes.get(path) ?? '');
}
