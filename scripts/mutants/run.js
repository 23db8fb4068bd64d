// Bundles one of the entry points beside this file, with or without a mutant, and runs it in a process of its own.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { mutated } from './mutate.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const folder = join(root, '.cache', 'mutants');
mkdirSync(folder, { recursive: true });
// A bundle has to lie inside the package, to find its dependencies.
export const scratch = mkdtempSync(join(folder, 'scratch-'));

const heapMb = 3072;
const children = new Set();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
  rmSync(scratch, { recursive: true });
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));

// A counterexample's scenario has no bearing on whether the proof fails, and making it runs the mutated controller.
const texts = new Map([
  ['verify/system/to-scenario.ts', 'export const toScenario = () => ({ scenario: {}, shows: false });'],
]);

/** A file as it was when first read, so that an edit during the measurement does not reach it. */
export function sourceOf(file) {
  if (!texts.has(file)) texts.set(file, readFileSync(join(root, file), 'utf8'));
  return texts.get(file);
}

export async function bundle(entry, mutant) {
  const setup = ({ onLoad }) =>
    onLoad({ filter: /\.[jt]s$/ }, ({ path }) => {
      const file = relative(root, path);
      return { contents: file === mutant?.file ? mutated(sourceOf(file), mutant) : sourceOf(file), loader: 'ts' };
    });
  const { outputFiles } = await build({
    entryPoints: [`scripts/mutants/${entry}.js`],
    absWorkingDir: root,
    write: false,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
    logLevel: 'error',
    plugins: [{ name: 'mutant', setup }],
  });
  return outputFiles[0].text;
}

let bundles = 0;

/** Runs a bundle. `result` is the JSON that it printed, or else has the `kind` `crash` or `limit`. */
export function run(code, limitSeconds, ...args) {
  const path = join(scratch, `${bundles++}.mjs`);
  writeFileSync(path, code);
  const startedAt = performance.now();
  const options = { cwd: root, timeout: Math.ceil(limitSeconds * 1000), killSignal: 'SIGKILL', maxBuffer: 2 ** 28 };
  return new Promise((resolve) => {
    const child = execFile(
      process.execPath,
      [`--max-old-space-size=${heapMb}`, path, ...args],
      options,
      (error, stdout, stderr) => {
        children.delete(child);
        // A signal from outside, such as Ctrl-C, says nothing about the mutant.
        if (error && !error.killed && /^SIG(INT|TERM|HUP|KILL)$/.test(error.signal)) process.exit(130);
        rmSync(path);
        const seconds = Math.round((performance.now() - startedAt) / 100) / 10;
        if (!error) return resolve({ result: JSON.parse(stdout), seconds });
        const what = error.killed
          ? `no end within ${Math.round(limitSeconds)} s`
          : (stderr.match(/^(\w*Error|FATAL ERROR)\b.*/m)?.[0].slice(0, 200) ?? `exit ${error.code ?? error.signal}`);
        resolve({
          result: { kind: error.killed || what.includes('out of memory') ? 'limit' : 'crash', what },
          seconds,
        });
      },
    );
    children.add(child);
  });
}
