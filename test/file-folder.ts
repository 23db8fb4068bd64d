import { execFileSync } from 'node:child_process';
import { chmodSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

let folder = '';

export const remove = (path) =>
  execFileSync('sh', ['-c', 'rm -rf "$0" 2>/dev/null || { chmod -R u+rwx "$0"; rm -rf "$0"; }', path]);

/** A folder that any user may enter, and that lasts until the present test file ends. */
export function fileFolder() {
  folder ||= mkdtempSync(join(tmpdir(), 'kit-'));
  chmodSync(folder, 0o755);
  return folder;
}

export function removeFileFolder() {
  if (folder) remove(folder);
  folder = '';
}
