// Bundles one of the entry points beside this file, with or without a mutant, and runs it in a process of its own.
import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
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

// The limit is on processor time. By the wall clock, a busy machine would make a passing proof look like a catch.
const limited = 'ulimit -c 0 && ulimit -S -t "$0" && exec "$@"';
const tellsTime = `process.on('exit', () => console.error('cpu', process.cpuUsage().user + process.cpuUsage().system));`;

/** Runs a bundle. `result` is the JSON that it printed, or else has the `kind` `crash` or `limit`. */
export async function run(code, cpuSeconds, ...args) {
  const path = join(scratch, `${bundles++}.mjs`);
  writeFileSync(path, `${tellsTime}\n${code}`);
  const limit = Math.ceil(cpuSeconds);
  const command = ['-c', limited, String(limit), process.execPath, `--max-old-space-size=${heapMb}`, path, ...args];
  const options = { cwd: root, timeout: 30 * limit * 1000, killSignal: 'SIGKILL', maxBuffer: 2 ** 28 };
  const running = promisify(execFile)('sh', command, options);
  children.add(running.child);
  const { stdout, stderr, code: exitCode, signal } = await running.catch((error) => error);
  children.delete(running.child);
  rmSync(path);

  const seconds = Math.round(Number(stderr.match(/^cpu (\d+)$/m)?.[1] ?? 0) / 1e5) / 10;
  if (signal === 'SIGXCPU') return { result: { kind: 'limit', what: `no end within ${limit} s` }, seconds: limit };
  if (stderr.includes('out of memory')) return { result: { kind: 'limit', what: 'out of memory' }, seconds };
  if (signal) throw new Error(`A child was ended by ${signal}, which says nothing about its mutant. Run this again.`);
  if (!exitCode) return { result: JSON.parse(stdout), seconds };
  const what = stderr.match(/^\w*Error\b.*/m)?.[0].slice(0, 200) ?? `exit ${exitCode}`;
  return { result: { kind: 'crash', what }, seconds };
}
