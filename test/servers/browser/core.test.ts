import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, expect, test } from 'vitest';
import { launchChromium } from './chromium.js';

const chromium = await launchChromium();
afterAll(chromium.close);
const root = join(import.meta.dirname, '../../..');

/** Whatever of Node's is imported stays in the list of imports, and is not swapped for a browser's version. */
function bundle(contents: string) {
  const options = { bundle: true, format: 'esm', platform: 'browser', metafile: true, write: false } as const;
  return build({ ...options, stdin: { contents, resolveDir: root }, absWorkingDir: root, external: ['node:*'] });
}

test('all of the core bundles for a browser, from xstate and immer, with no Node built-in or global', async () => {
  const { metafile, outputFiles } = await bundle("export * from 'closeout/core'");
  const imports = Object.values(metafile.inputs).flatMap((input) => input.imports);
  expect(imports.map(({ path, original }) => original ?? path).filter(isBuiltin)).toEqual([]);
  const packages = Object.keys(metafile.inputs).flatMap((path) => /node_modules\/([^/]+)/.exec(path)?.[1] ?? []);
  expect(new Set(packages)).toEqual(new Set(['immer', 'xstate']));
  expect(outputFiles[0]?.text).not.toMatch(/\b(Buffer|process)\.\w+|\brequire\(/);
});

test('in Chromium, a loop of its own drives the core through a crash to a verified cleanup', async () => {
  const { outputFiles } = await bundle("import './examples/core-loop.js'");
  const { page, errors } = await chromium.open();
  const printed = page.waitForEvent('console');
  await page.addScriptTag({ type: 'module', content: outputFiles[0]?.text });
  expect((await printed).text()).toBe('complete: host removed after 2 errors, 1 created, 0 alive');
  expect(errors).toEqual([]);
});
