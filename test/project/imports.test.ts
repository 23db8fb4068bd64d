import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { filesMatching, read, root } from './sources.js';

const core = ['events/', 'machines/', 'projections/'];
const backendContracts = /^backends\/[\w-]+\.js$/;
const storeContracts = /^stores\/(store|queue|codec|chain)\.js$/;

/** What each folder may import, beside its own files and util/. docs/architecture.md has the same table. */
const rules = {
  util: [],
  events: [],
  machines: ['events/'],
  projections: ['events/'],
  net: [],
  backends: ['events/', 'net/'],
  'fake-backend': ['events/', backendContracts],
  stores: ['events/', 'net/'],
  controller: [...core, backendContracts, storeContracts],
  views: core,
  verify: [...core, 'backends/', 'fake-backend/', 'stores/', 'controller/', /^views\/(timeline|plain)\.js$/],
};
const pureMayUse = { util: [], events: [], machines: ['xstate'], projections: ['immer'] };

const importsOf = (path) =>
  [...read(path).matchAll(/(?:^(?:import|export)[^'";]*?from |^import |import\()'([^']+)'/gm)].map(
    ([, target]) => target,
  );

test.each(Object.entries(rules))('%s imports only what the architecture allows', (folder, allowed) => {
  const files = filesMatching(new RegExp(`^${folder}/.*\\.ts$`));
  const broken = files.flatMap((path) =>
    importsOf(path)
      .filter((target) => {
        if (!target.startsWith('.')) return pureMayUse[folder]?.includes(target) === false;
        const resolved = join(dirname(path), target);
        return ![`${folder}/`, 'util/', ...allowed].some((rule) =>
          rule instanceof RegExp ? rule.test(resolved) : resolved.startsWith(rule),
        );
      })
      .map((target) => `${path} imports ${target}`),
  );
  expect(files.length).toBeGreaterThan(folder === 'net' ? 1 : 5);
  expect(broken).toEqual([]);
});

/** Each circle in a graph, as the names along it. */
function circlesIn(graph) {
  const circles = [];
  const done = new Set();
  const visit = (name, path) => {
    if (path.includes(name)) circles.push([...path.slice(path.indexOf(name)), name].join(' → '));
    if (path.includes(name) || done.has(name)) return;
    for (const next of graph.get(name) ?? []) visit(next, [...path, name]);
    done.add(name);
  };
  for (const name of graph.keys()) visit(name, []);
  return circles;
}

/** What each source file imports, types included. */
const sourceGraph = new Map(
  filesMatching(/^(?!test\/).*\.ts$/).map((path) => [
    path,
    importsOf(path)
      .filter((target) => target.startsWith('.'))
      .map((target) => join(dirname(path), target).replace(/\.js$/, '.ts')),
  ]),
);

test('no source files import each other in a circle', () => {
  expect(circlesIn(new Map([...sourceGraph, ['events/errors.ts', ['index.ts']]]))).not.toEqual([]);
  expect(circlesIn(sourceGraph)).toEqual([]);
});

test("each of the controller's folders imports only those below it", () => {
  const order = [
    'requests',
    'calls',
    'runtime',
    'log',
    'task',
    'driving',
    'operations',
    'sessions',
    'controller.ts',
    'actor',
    'worker',
  ];
  const level = (path) => order.indexOf(path.split('/')[1]);
  const inController = (path) => path.startsWith('controller/');
  const files = [...sourceGraph.keys()].filter(inController);
  expect(files.filter((path) => level(path) < 0)).toEqual([]);
  expect(
    files.flatMap((path) =>
      sourceGraph
        .get(path)
        .filter((target) => inController(target) && level(target) > level(path))
        .map((target) => `${path} imports ${target}`),
    ),
  ).toEqual([]);
});

test('the core has no clock, randomness or I/O', () => {
  const impure = /Date\.now|new Date\(\)|Math\.random|performance\.|setTimeout|\bprocess\.\w|\bfetch\(|\bBuffer\b/;
  expect(filesMatching(/^(util|events|machines|projections)\//).filter((path) => impure.test(read(path)))).toEqual([]);
});

test('importing closeout loads no native module, provider SDK or fast-check', async () => {
  const { metafile } = await build({
    entryPoints: [join(root, 'index.ts')],
    bundle: true,
    write: false,
    metafile: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
  const packages = Object.values(metafile.outputs).flatMap(({ imports }) =>
    imports.map(({ path }) => path.split('/')[0]),
  );
  expect(new Set(packages.filter((name) => !name.startsWith('node:')))).toEqual(
    new Set(['env-paths', 'immer', 'picomatch', 'tar-stream', 'xstate', 'zod']),
  );
});

test('the lockfiles name no registry', () => {
  expect(filesMatching(/package-lock\.json$/).filter((path) => read(path).includes('"resolved"'))).toEqual([]);
});
