import { execFile } from 'node:child_process';
import { mkdir, mkdtemp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build, type Plugin } from 'esbuild';
import { expect } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));

type Edit = readonly [file: string, from: string, to: string];

/** Runs a module in a process of its own, on the source with these edits in it, and gives the JSON that it prints. */
export async function runSeeded(contents: string, edits: readonly Edit[], args: readonly string[] = []) {
  const unused = new Set(edits);
  const filter = new RegExp(`/(${edits.map(([file]) => file).join('|')})$`);
  const setup: Plugin['setup'] = (bundle) =>
    bundle.onLoad({ filter }, async ({ path }) => {
      let source = await readFile(path, 'utf8');
      for (const edit of edits.filter(([file, from]) => path === join(root, file) && source.includes(from))) {
        source = source.replace(edit[1], edit[2]);
        unused.delete(edit);
      }
      return { contents: source, loader: 'ts' };
    });
  // A bundle has to lie inside the package, to find its dependencies.
  await mkdir(join(root, '.cache'), { recursive: true });
  const scratch = await mkdtemp(join(root, '.cache', 'seeded-'));
  try {
    const outfile = join(scratch, 'main.mjs');
    await build({
      stdin: { contents, resolveDir: root },
      outfile,
      bundle: true,
      format: 'esm',
      platform: 'node',
      packages: 'external',
      logLevel: 'error',
      plugins: [{ name: 'seed', setup }],
    });
    expect([...unused], 'edits that no longer fit the source').toEqual([]);
    return JSON.parse((await promisify(execFile)(process.execPath, [outfile, ...args], { timeout: 170_000 })).stdout);
  } finally {
    await rm(scratch, { recursive: true });
  }
}
