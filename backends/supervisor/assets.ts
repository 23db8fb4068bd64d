import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { hasCode } from '../../util/has-code.js';

/** The SHA-256 of each path that is a readable plain file. Each is read once, and `onRead` is told. */
export async function digestAssets(
  paths: readonly string[],
  onRead?: (path: string) => void,
): Promise<Record<string, string>> {
  const digests: [string, string][] = [];
  for (const path of paths) {
    onRead?.(path);
    const digest = await digestFile(path);
    if (digest !== undefined) digests.push([path, digest]);
  }
  return Object.fromEntries(digests);
}

async function digestFile(path: string): Promise<string | undefined> {
  // An asset that was swapped for a FIFO must not block the check.
  const file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
    if (!hasCode(error, 'ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'ENXIO')) throw error;
  });
  if (!file) return undefined;
  try {
    if (!(await file.stat()).isFile()) return undefined;
    const hash = createHash('sha256');
    for await (const bytes of file.createReadStream({ autoClose: false, highWaterMark: 2 ** 20 })) hash.update(bytes);
    return hash.digest('hex');
  } finally {
    await file.close();
  }
}
