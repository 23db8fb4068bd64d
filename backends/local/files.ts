import { createHash, type Hash } from 'node:crypto';
import { accessSync, constants, lstatSync, readdirSync, type Stats } from 'node:fs';
import { readlink } from 'node:fs/promises';
import { join } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import type { FileEntry } from '../../events/report.js';
import { hasCode } from '../../util/has-code.js';
import { checkedPath } from '../checks.js';
import type { FileListOptions, FileRead } from '../host.js';
import type { WorkspaceView } from '../list-files.js';
import { listMatches } from '../list-files.js';
import type { User } from '../supervisor/messages.js';
import { createPacer } from '../tree.js';
import { INSIDE } from './bubblewrap.js';
import { layoutOf } from './layout.js';
import { openInside } from './open-inside.js';

const CHUNK_BYTES = 2 ** 18;
/** The error codes that `open` gives for a symlink, a socket, a FIFO with no reader, or a folder. */
const NOT_PLAIN = ['ELOOP', 'ENXIO', 'EOPNOTSUPP', 'EISDIR'];
/** The codes for a path that the task has closed to this user, that is too long, or that is a running program. */
const NOT_ALLOWED = ['EACCES', 'EPERM', 'ENAMETOOLONG', 'ETXTBSY'];

/** A failure to open a path, as a refusal if the path is at fault and not the machine. */
function openFailure(verb: 'read' | 'write', path: string, error: unknown): unknown {
  const code = NOT_ALLOWED.find((one) => hasCode(error, one));
  return code
    ? new ProviderError('refused', `Cannot ${verb} ${JSON.stringify(path)}: ${code}.`, { cause: error })
    : error;
}

export async function listFiles(
  id: string,
  text: string,
  limit: number,
  signal: AbortSignal,
  options?: FileListOptions,
): Promise<FileEntry[]> {
  const { workspace } = layoutOf(id);
  const pace = createPacer(signal);
  /** A folder that is listed cannot always be opened: its name may not be UTF-8, or its path may be too long. */
  const folders = new Set<string>();
  const view: WorkspaceView = {
    roots: [workspace, INSIDE.workspace],
    async look(path) {
      await pace();
      // The task may have put a symlink in the place of the workspace, or of the host's own folder.
      if (path === '.' && isBehindLink(id)) return { kind: 'symlink', size: 0, mode: 0 };
      try {
        const stats = lstatSync(join(workspace, path));
        const kind = stats.isFile()
          ? 'file'
          : stats.isDirectory()
            ? 'folder'
            : stats.isSymbolicLink()
              ? 'symlink'
              : 'special';
        return { kind, size: stats.size, mode: stats.mode & 0o777 };
      } catch (error) {
        // Behind a closed folder, a path stands for one, so that the listing names it.
        if (hasCode(error, 'EACCES') || folders.has(path)) return { kind: 'folder', size: 0, mode: 0 };
        if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP')) return undefined;
        throw error;
      }
    },
    async names(folder) {
      try {
        accessSync(join(workspace, folder), constants.X_OK);
        const entries = readdirSync(join(workspace, folder), { withFileTypes: true });
        for (const entry of entries) if (entry.isDirectory()) folders.add(join(folder, entry.name));
        return entries.map(({ name }) => name);
      } catch (error) {
        if (hasCode(error, 'EACCES', 'ENOENT', 'ENAMETOOLONG')) return undefined;
        throw error;
      }
    },
    readLink: (path) => readlink(join(workspace, path)),
  };
  return listMatches(view, checkedPath(text), limit, options);
}

export function isBehindLink(id: string): boolean {
  return [id, layoutOf(id).workspace].some((path) => lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink());
}

export async function readFile(id: string, path: string, maxBytes: number): Promise<FileRead> {
  let stats: Stats;
  try {
    const file = await openInside(id, path, constants.O_RDONLY);
    stats = await file.stat().finally(() => file.close());
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ENAMETOOLONG')) return { refused: 'not-found' };
    if (hasCode(error, ...NOT_PLAIN)) return { refused: 'not-a-plain-file' };
    throw openFailure('read', path, error);
  }
  if (!stats.isFile()) return { refused: 'not-a-plain-file' };
  if (stats.size > maxBytes) return { refused: 'too-large' };
  const hash = createHash('sha256');
  return { bytes: streamFile(id, path, maxBytes, hash), sha256: () => hash.copy().digest('hex') };
}

/** It opens the file again, so that a caller who never reads leaves no descriptor open. */
async function* streamFile(id: string, path: string, maxBytes: number, hash: Hash): AsyncGenerator<Uint8Array> {
  const file = await openInside(id, path, constants.O_RDONLY);
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.size > maxBytes) throw new Error(`${path} was replaced while it was being read.`);
    for (let left = stats.size; left > 0; ) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(left, CHUNK_BYTES)));
      // A running task has cut the file shorter.
      if (bytesRead === 0) break;
      const bytes = buffer.subarray(0, bytesRead);
      left -= bytesRead;
      hash.update(bytes);
      yield bytes;
    }
  } finally {
    await file.close();
  }
}

export async function writeFile(id: string, path: string, bytes: Uint8Array, owner: User | null): Promise<void> {
  const notPlain = new ProviderError('refused', `${JSON.stringify(path)} is not a plain file inside plain folders.`);
  const file = await openInside(id, path, constants.O_WRONLY | constants.O_CREAT, { owner }).catch((error: unknown) => {
    throw hasCode(error, ...NOT_PLAIN, 'ENOTDIR') ? notPlain : openFailure('write', path, error);
  });
  try {
    if (!(await file.stat()).isFile()) throw notPlain;
    if (owner) await file.chown(owner.uid, owner.gid);
    await file.truncate();
    await file.writeFile(bytes);
  } finally {
    await file.close();
  }
}
