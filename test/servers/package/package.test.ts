import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { filesMatching, read, root } from '../../project/sources.js';
import { ifThorough, isThorough } from '../../thorough.js';

const scratch = mkdtempSync(join(tmpdir(), 'closeout-package-'));
const [clone, app] = [join(scratch, 'clone'), join(scratch, 'my app')];
const tarball = join(scratch, `closeout-${JSON.parse(read('package.json')).version}.tgz`);
afterAll(() => rmSync(scratch, { recursive: true }));

// The settings of the npm script that runs these tests are not a new user's.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(npm_(package|lifecycle|config_local_prefix)|VITEST|NODE_ENV)/.test(name),
);
const env = {
  ...Object.fromEntries(inherited),
  CLOSEOUT_HOME: join(scratch, 'state'),
  npm_config_prefer_offline: 'true',
};
const run = (cwd, command, args, more = {}) =>
  promisify(execFile)(command, args, { cwd, env: { ...env, ...more }, maxBuffer: 2 ** 26 }).catch((error) => {
    throw new Error(`${command} ${args.join(' ')} failed:\n${error.stdout}\n${error.stderr}`);
  });

async function install(folder, packages) {
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module", "private": true }');
  await run(folder, 'npm', ['install', ...packages]);
}

async function expectToRunTask(folder) {
  const flags = [
    '--json',
    '--temp-key',
    '--in',
    join(clone, 'examples/project'),
    '--artifact',
    'dist/**',
    '--out',
    'results',
  ];
  const { stdout } = await run(folder, join(folder, 'node_modules/.bin/closeout'), [
    'run',
    ...flags,
    '--',
    'npm',
    'run',
    'build',
  ]);
  expect(JSON.parse(stdout)).toMatchObject({ phase: 'complete' });
  expect(readFileSync(join(folder, 'results/dist/index.html'), 'utf8')).toContain(JSON.parse(stdout).runId);
}

let started = null;
beforeAll(async () => {
  // A fresh clone of the work tree as it stands, committed or not.
  for (const path of [...filesMatching(/./), '.gitignore', '.npmrc']) cpSync(join(root, path), join(clone, path));
  await run(clone, 'git', ['init', '-q']);
  await run(clone, 'git', ['add', '.']);
  await run(clone, 'git', ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', 'commit', '-qm', 'test']);
  started = await run(clone, 'npm', ['start'], { NODE_ENV: 'production' });
  await run(clone, 'npm', ['pack', '--pack-destination', scratch]);
  await install(app, [tarball]);
}, 300_000);

test('on a fresh clone, npm start sets everything up and runs a real task', () => {
  expect(started.stdout).toMatch(/host +removed/);
  expect(readdirSync(join(clone, 'results/dist'))).toEqual(['index.html', 'manifest.json']);
});

test('installed from the tarball, with no optional peer, it runs a task', async () => {
  expect(existsSync(join(app, 'node_modules/pg'))).toBe(false);
  await expectToRunTask(app);
});

test.for(ifThorough('a git URL'))('installed from %s, it runs a task', { timeout: 300_000 }, async () => {
  const folder = join(scratch, 'from-git');
  await install(folder, [`git+file://${clone}`]);
  await expectToRunTask(folder);
});

test('publint and are-the-types-wrong find nothing', async () => {
  expect((await run(root, 'node_modules/.bin/publint', ['run', tarball, '--strict'])).stdout).toMatch(/All good/);
  const { stdout } = await run(root, 'node_modules/.bin/attw', [tarball, '--profile', 'esm-only', '--format', 'json']);
  expect(JSON.parse(stdout).analysis.types).toMatchObject({ kind: 'included' });
});

test('the types keep their promises', async () => {
  cpSync(join(root, 'test/servers/package/consumer/types.ts'), join(app, 'types.ts'));
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: 'nodenext',
    target: 'es2023',
    types: ['node'],
    typeRoots: [join(root, 'node_modules/@types')],
  };
  writeFileSync(join(app, 'tsconfig.json'), JSON.stringify({ compilerOptions, files: ['types.ts'] }));
  expect((await run(app, join(root, 'node_modules/.bin/tsc'), [])).stdout).toBe('');
});

// The first three need servers, and the others large packages. Each runs in a test that has them.
const elsewhere = ['worker.js', 'ci-fleet/main.js', 'build-proof/main.js', 'openai-agents.js', 'deepagents.js'].map(
  (name) => `examples/${name}`,
);
const examples = filesMatching(/^examples\/([\w-]+|[\w-]+\/(main|run))\.js$/).filter(
  (path) => !elsewhere.includes(path),
);

test('the examples run against the installed package', { timeout: 300_000 }, async () => {
  const { devDependencies } = JSON.parse(read('package.json'));
  await run(app, 'npm', [
    'install',
    ...Object.entries(devDependencies)
      .filter(([name]) => name.startsWith('@opentelemetry/'))
      .map((entry) => entry.join('@')),
  ]);
  cpSync(join(root, 'examples'), join(app, 'examples'), { recursive: true });
  expect(examples.length).toBeGreaterThan(8);
  for (const path of examples.filter((one) => isThorough || /library|actor|telemetry|model-based/.test(one)))
    await run(app, process.execPath, [path]);
});
