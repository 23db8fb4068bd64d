import { execFileSync } from 'node:child_process';
import { join } from 'node:path';

export const cli = join(import.meta.dirname, '..', 'dist', 'cli', 'main.js');

/** How long Node takes over these arguments, in an empty folder that also holds closeout's state. It throws on failure. */
export function elapsedMs(home, ...args) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith('CLOSEOUT_'));
  const env = { ...Object.fromEntries(inherited), CLOSEOUT_HOME: home };
  const startedAt = performance.now();
  execFileSync(process.execPath, args, { cwd: home, env, stdio: 'pipe' });
  return performance.now() - startedAt;
}
