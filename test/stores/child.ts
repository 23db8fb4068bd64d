import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';
import { onTestFinished } from 'vitest';
import { tempFolder } from './samples.js';

const root = fileURLToPath(new URL('../..', import.meta.url));

/** Bundles a script once, so that each process starts fast. Its imports are relative to the repository. */
export function script(contents: string) {
  const outfile = join(tempFolder(), 'script.mjs');
  const js = `import { createRequire as makeRequire } from 'node:module';
    const require = makeRequire(${JSON.stringify(root)});`;
  const stdin = { contents, resolveDir: root };
  buildSync({ stdin, outfile, bundle: true, format: 'esm', platform: 'node', banner: { js }, ...native });

  /** `setup` is a line of shell that runs first. */
  return (args: string[], setup = ':') => {
    const command = ['-c', `${setup}; exec "$@"`, 'sh', process.execPath, outfile, ...args];
    const child = spawn('sh', command, { stdio: ['pipe', 'pipe', 'inherit'] });
    const exited = once(child, 'close');
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    onTestFinished(() => void child.kill('SIGKILL'));
    return { child, exited, lines, next: async () => JSON.parse((await lines.next()).value) };
  };
}

const native = { external: ['@libsql/*', 'pg-native'] };
