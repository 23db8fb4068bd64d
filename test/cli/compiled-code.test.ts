import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { types } from 'node:util';
import { expect, type TestContext, test } from 'vitest';
import { user } from './home.js';

const root = join(import.meta.dirname, '../..');

/** A user with a copy of the command line that has never run. */
function withOwnCopy(context: TestContext) {
  const me = user(context);
  const copy = join(me.dir, 'a package é');
  for (const path of ['package.json', 'dist/cli/main.js', 'dist/bundle', 'dist/events', 'dist/backends']) {
    cpSync(join(root, path), join(copy, path), { recursive: true, filter: (file) => !file.endsWith('.cache') });
  }
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  const bundle = join(copy, 'dist/bundle');
  const main = join(copy, 'dist/cli/main.js');
  return {
    ...me,
    bundle,
    main,
    closeout: (...args: string[]) => me.launch(process.execPath, [main, ...args]).done,
    caches: () => readdirSync(bundle).flatMap((name) => (name.endsWith('.cache') ? join(bundle, name) : [])),
  };
}

test('a command that succeeds keeps its compiled code once, and can still load a config from it', async (context) => {
  const me = withOwnCopy(context);
  expect((await me.closeout('list', '--help')).code).toBe(0);
  expect((await me.closeout('show', 'nothing')).code).not.toBe(0);
  expect(me.caches()).toEqual([]);

  expect((await me.closeout('list')).code).toBe(0);
  const [cache] = me.caches();
  const { mtimeMs } = statSync(cache);
  const config = me.write('config.mjs', 'console.log("loaded"); export default {};');
  expect(await me.closeout('list', '--config', config)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('loaded'),
  });
  expect(me.caches()).toEqual([cache]);
  expect(statSync(cache).mtimeMs).toBe(mtimeMs);
});

test('compiled code that is damaged is replaced', async (context) => {
  const me = withOwnCopy(context);
  await me.closeout('list');
  const [cache] = me.caches();
  const whole = readFileSync(cache);
  for (const broken of [Buffer.alloc(0), Buffer.from(whole).fill(0, 80_000, 90_000), whole.subarray(0, 4096)]) {
    writeFileSync(cache, broken);
    expect((await me.closeout('list')).code).toBe(0);
    expect(readFileSync(cache).equals(broken)).toBe(false);
  }
});

test('an upgrade in place never runs the older code, even if the bundle has the same length', async (context) => {
  const me = withOwnCopy(context);
  const missing = ['list', '--store', join(me.dir, 'none.db')];
  expect((await me.closeout(...missing)).stderr).toContain('There is no store');
  const file = join(me.bundle, 'cli.js');
  const upgraded = readFileSync(file, 'utf8').replace('There is no store', 'There is NO store');
  writeFileSync(file, upgraded.replace(/[0-9a-f]{16}$/, '0'.repeat(16)));
  expect((await me.closeout(...missing)).stderr).toContain('There is NO store');
});

test('a disk that cannot take the compiled code costs nothing but the speed', async (context) => {
  const me = withOwnCopy(context);
  const limited = ['-c', 'ulimit -f 8; exec "$@"', 'sh', process.execPath, me.main, 'list'];
  expect((await me.launch('sh', limited).done).code).toBe(0);
  expect((await me.closeout('list')).code).toBe(0);
});

test('the bundle requires no ES module, which Node cannot do before 20.19', () => {
  const file = join(root, 'dist/bundle/cli.js');
  const names = new Set([...readFileSync(file, 'utf8').matchAll(/\brequire\("(.+?)"\)/g)].map(([, name]) => name));
  expect(names).toContain('libsql');
  expect([...names].filter((name) => types.isModuleNamespaceObject(createRequire(file)(name)))).toEqual([]);
});
