import { statfsSync } from 'node:fs';

/** Making a SQLite store's reserve takes this much, with a margin. */
const leastBytes = 3 * 2 ** 20;

/** Whether the disk of this folder is out of room or of inodes, or about to be. False if that cannot be read. */
export function isNearlyFull(folder: string): boolean {
  try {
    const { bsize, blocks, bavail, files, ffree } = statfsSync(folder);
    // A file system with no fixed size gives 0 as its total.
    return (blocks > 0 && bsize * bavail < leastBytes) || (files > 0 && ffree === 0);
  } catch {
    return false;
  }
}
