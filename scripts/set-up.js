// Installs the dependencies if they are missing or stale, and builds. It lets a fresh clone run any script at once.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled =
  changedAt('node_modules/typescript') > 0 &&
  changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');

// Installing also builds. The dev dependencies are named, since NODE_ENV=production would leave the compiler out.
const args = isInstalled ? ['run', '--silent', 'build'] : ['ci', '--include=dev', '--loglevel=error'];
// Standard output belongs to the script that follows.
process.exitCode = spawnSync('npm', args, { stdio: ['ignore', 2, 2] }).status ?? 1;
