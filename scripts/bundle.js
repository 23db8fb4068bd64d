// Packs the command line and the local supervisor into a few files, since Node takes longer to load their hundreds of
// modules than a short run takes. The library stays as tsc wrote it.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const bundle = join(root, 'dist/bundle');
const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
/** The slow ones among those that every run loads. Any other dependency comes from the user's own install. */
const copied = ['commander', 'immer', 'picomatch', 'tar-stream', 'zod'];

const placed = (outdir) => ({
  name: 'placed',
  setup({ onResolve, onLoad }) {
    // A config module's adapters throw the library's error classes, which the command line must know as its own.
    onResolve({ filter: /\/events\/errors\.js$/ }, () => ({
      path: relative(outdir, join(root, 'dist/events/errors.js')),
      external: true,
    }));
    // A module finds its shell and Perl files from where tsc wrote it.
    onLoad({ filter: /\.js$/ }, ({ path }) => {
      const url = `new URL(${JSON.stringify(relative(outdir, path))}, import.meta.url)`;
      return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', url) };
    });
  },
});

/** Gives the folders of the packages that it copied from. */
async function pack(entry, outdir) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints: [entry],
    outdir,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    external: ['#*', ...Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !copied.includes(name))],
    // The CommonJS packages load Node's own modules with `require`.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    plugins: [placed(outdir)],
    metafile: true,
  });
  return Object.keys(metafile.inputs).flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
}

function licenceOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));
  const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
  return `${name} ${version}\n\n${readFileSync(join(root, folder, file), 'utf8')}`;
}

rmSync(bundle, { recursive: true, force: true });
const packages = new Set([
  ...(await pack('./dist/cli/start.js', bundle)),
  // A supervisor outlives an upgrade of the package, so it must have no `import()`, which would become a file of its own.
  ...(await pack('./dist/backends/supervisor/main.js', join(bundle, 'supervisor'))),
]);
writeFileSync(join(bundle, 'LICENSES.txt'), [...packages].sort().map(licenceOf).join('\n\n'));
