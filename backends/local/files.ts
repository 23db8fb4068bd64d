import { createHash, type Hash } from 'node:crypto';
import { constants, type Stats } from 'node:fs';
import { lstat, readdir } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { ProviderError } from '../../events/errors.js';
import type { FileEntry } from '../../events/report.js';
import { hasCode } from '../../util/has-code.js';
import { filePattern, pathPrefixes } from '../file-patterns.js';
import type { FileRead } from '../host.js';
import type { User } from '../supervisor/messages.js';
import { layoutOf } from './layout.js';
import { openInside, workspacePath } from './open-inside.js';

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

export async function listFiles(id: string, text: string, limit: number, signal: AbortSignal): Promise<FileEntry[]> {
  const literal = workspacePath(text);
  const pattern = filePattern(literal);
  const { workspace } = layoutOf(id);
  const found: FileEntry[] = [];
  const look = (path: string): Promise<Stats | undefined> =>
    lstat(join(workspace, path)).catch((error: unknown) => {
      if (hasCode(error, 'ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP')) return undefined;
      throw error;
    });

  async function walk(path: string): Promise<void> {
    signal.throwIfAborted();
    const stats = await look(path);
    // A name that is not UTF-8 cannot be opened by its text, and must not go missing in silence.
    if (!stats && !path.includes('\uFFFD')) return;
    if (!stats?.isDirectory()) {
      const plain = stats?.isFile() ?? false;
      if (pattern.matches(path)) found.push({ path, plain, bytes: plain ? (stats?.size ?? 0) : 0 });
    } else if (path === '.' || pattern.reaches(path)) {
      for (const name of (await readdir(join(workspace, path))).sort()) {
        if (found.length > limit) return;
        await walk(posix.join(path, name));
      }
    }
  }

  // A name such as `app/[id].js` means that very file, if there is one.
  const start = (await look(literal)) ? literal : pattern.base;
  for (const step of ['..', '.', ...pathPrefixes(start)]) {
    if ((await look(step))?.isSymbolicLink()) return [pattern.behindLink(step === '..' ? '.' : step)];
  }
  await walk(start);
  return found;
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
  return { bytes: streamFile(id, path, stats, hash), sha256: () => hash.copy().digest('hex') };
}

/** It opens the file again, so that a caller who never reads leaves no descriptor open. */
async function* streamFile(id: string, path: string, checked: Stats, hash: Hash): AsyncGenerator<Uint8Array> {
  const file = await openInside(id, path, constants.O_RDONLY);
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.ino !== checked.ino) throw new Error(`${path} was replaced while it was being read.`);
    for (let left = checked.size; left > 0; ) {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(Math.min(left, CHUNK_BYTES)));
      if (bytesRead === 0) throw new Error(`${path} shrank while it was being read.`);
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
