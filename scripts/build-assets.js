// The part of the build that tsc cannot do. It runs after tsc.
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

// Each shell and Perl file goes beside the compiled module that reads it.
for (const path of readdirSync(join(root, 'backends'), { recursive: true })) {
  if (/\.(sh|pl)$/.test(path)) cpSync(join(root, 'backends', path), join(root, 'dist/backends', path));
}

// Wrangler compiles the Worker when a user deploys it. Its tsconfig.json names types that a user need not have.
cpSync(join(root, 'backends/cloudflare/worker'), join(root, 'dist/cloudflare-worker'), {
  recursive: true,
  filter: (path) => !path.endsWith('tsconfig.json'),
});

// Each page's script becomes a module that exports its text, so that a view reads no file and can itself be bundled.
const pageScripts = {
  'views/report/browser/main.ts': 'dist/views/report/script.js',
  'views/inspector/browser.ts': 'dist/views/inspector/script.js',
};
for (const [entry, output] of Object.entries(pageScripts)) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    bundle: true,
    format: 'iife',
    target: 'es2023',
    write: false,
  });
  writeFileSync(join(root, output), `export default ${JSON.stringify(outputFiles[0].text)};\n`);
}

await import('./bundle.js');
