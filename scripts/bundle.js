// Packs the command line and the local supervisor into a file each, since Node takes longer to load their hundreds of
// modules than a short run takes. The library stays as tsc wrote it.
import { hash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const bundle = join(root, 'dist/bundle');
const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
/** The ones that every run loads. Any other dependency comes from the user's own install. */
const copied = [
  'bytes',
  'commander',
  'env-paths',
  'immer',
  'parse-duration',
  'picocolors',
  'picomatch',
  'pretty-ms',
  'tar-stream',
  'zod',
];
/** These need a package that `require` cannot load, so the command line takes them from the library. */
const unpacked = ['worker.js', 'views/inspector/index.js', 'backends/kubernetes/index.js'].map((path) =>
  join(root, 'dist', path),
);

/** Rewrites the modules of `dist/` for a script that has only `require` and `outside`, whose URL is in the folder `base`. */
const placed = (base) => ({
  name: 'placed',
  setup({ onLoad }) {
    onLoad({ filter: /\.js$/ }, ({ path }) => {
      if (!path.startsWith(join(root, 'dist/'))) return;
      const urlOf = (file) => `new URL(${JSON.stringify(relative(base, file))}, outside.url)`;
      const contents = readFileSync(path, 'utf8')
        // A module finds its shell and Perl files from where tsc wrote it.
        .replaceAll('import.meta.url', urlOf(path))
        .replaceAll(/\bimport\((?!'\.)/g, 'outside.import(')
        .replaceAll(/\bimport\('(\..*?)'\)/g, (call, specifier) => {
          const file = join(path, '..', specifier);
          return unpacked.includes(file) ? `outside.import(${urlOf(file)}.href)` : call;
        });
      return { contents };
    });
  },
});

// A config module's adapters throw the library's error classes, which the command line must know as its own.
const sharedErrors = {
  name: 'shared-errors',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /\/events\/errors\.js$/ }, () => ({ path: 'errors', namespace: 'outside' }));
    onLoad({ filter: /./, namespace: 'outside' }, () => ({ contents: 'module.exports = outside.errors;' }));
  },
};

/** Gives the script's text, and the folders of the packages that it copied from. */
async function pack(entry, plugins) {
  const { metafile, outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    bundle: true,
    format: 'cjs',
    platform: 'node',
    external: Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !copied.includes(name)),
    plugins,
    metafile: true,
    write: false,
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? [],
  );
  return { text: outputFiles[0].text, packages };
}

function licenceOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));
  const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version}\n\n${readFileSync(join(root, folder, file), 'utf8')}`;
}

const cli = await pack('./dist/cli/start.js', [sharedErrors, placed(join(root, 'dist/cli'))]);
// A supervisor outlives an upgrade of the package, so all of it is in one file.
const supervisor = await pack('./dist/backends/supervisor/main.js', [placed(bundle)]);
const stamp = hash('sha256', cli.text).slice(0, 16);
const files = {
  // cli/main.ts calls this function.
  'cli.js': `(function (require, outside) {'use strict'; const module = {};\n${cli.text}return module.exports;\n}) // ${stamp}`,
  'supervisor.cjs': `'use strict'; const outside = { url: require('node:url').pathToFileURL(__filename) };\n${supervisor.text}`,
  'LICENSES.txt': [...new Set([...cli.packages, ...supervisor.packages])].sort().map(licenceOf).join('\n\n'),
};
rmSync(bundle, { recursive: true, force: true });
mkdirSync(bundle);
for (const [name, text] of Object.entries(files)) writeFileSync(join(bundle, name), text);
