import { chmodSync, lchownSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeGitBarrier } from './git-barrier.js';
import type { Assignment, User } from './messages.js';

/** Prepares the task's folders and secret files and, for a task with a user of its own, hands them to that user. */
export function setUp({ secretFiles, user, taskDir, tmpParent, folders, gitBarriers }: Assignment): void {
  // This fails if the name is taken, since anyone can write in the folder above.
  if (tmpParent) mkdirSync(tmpParent, 0o700);
  for (const folder of folders) mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const folder of gitBarriers) writeGitBarrier(folder);
  for (const { path, content } of secretFiles) writeFileSync(path, content, { mode: 0o600, flag: 'wx' });
  if (!user) return;
  for (const folder of tmpParent ? [taskDir, tmpParent] : [taskDir]) {
    handOver(folder, user);
    chmodSync(folder, 0o711);
  }
}

export function removeSecretFiles({ secretFiles }: Assignment): void {
  for (const { path } of secretFiles) {
    try {
      rmSync(path, { force: true });
    } catch {
      // The task has made the file hard to remove. Deleting the host removes it.
    }
  }
}

function handOver(folder: string, user: User): void {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) handOver(path, user);
    lchownSync(path, user.uid, user.gid);
  }
}
