import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const CONFIG = '[core]\nrepositoryformatversion = 1\n[extensions]\nnot-a-git-repository = true\n';

/**
 * Ends git's upward search for a repository at this folder, whatever git's environment. The folder becomes a bare
 * repository in a format that no git accepts: a command that needs a repository fails, and the others go on without one.
 * A `.git` would not do. As a file it also fails `git ls-remote`, and as a folder it fails `go build`.
 */
export function writeGitBarrier(folder: string): void {
  for (const name of ['objects', 'refs']) mkdirSync(join(folder, name));
  writeFileSync(join(folder, 'config'), CONFIG);
  writeFileSync(join(folder, 'HEAD'), 'ref: refs/heads/none\n');
}
