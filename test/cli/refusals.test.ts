import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { built, user } from './home.js';

const local = `import { localBackend } from '${built('backends/local/index.js')}';
  const named = (name) => ({ ...localBackend(), name });`;

describe.concurrent('refusals', () => {
  test.for([
    ['run --bogus -- true', "unknown option '--bogus'"],
    ['run', 'Give a command'],
    ['run --deadline 90 -- true', 'a unit'],
    ['run --deadline 1h --lifetime 10m -- true', 'does not fit in the lifetime'],
    ['run --artifact a/../../b -- true', 'contains ".."'],
    ['run --artifact etc --optional-artifact /etc -- true', 'is absolute'],
    ['run --in missing -- true', 'is not a folder'],
    ['run --secret UNSET -- true', 'UNSET is not set'],
    ['run --secret TOKEN=hunter2 -- true', 'takes a name alone'],
    ['run --image alpine -- true', '--image does not apply to the backend "local"'],
    ['run --network none -- true', 'Add --isolate'],
    ['run --param host.colour=red -- true', 'no param "colour"'],
    ['run --backend docker --image a --isolate -- true', '--isolate does not apply'],
    ['run --backend docker --image a -- true', 'engine.sock'],
    ['run --backend cloud -- true', 'only local, docker'],
    ['run --enqueue -- true', 'postgres://'],
    ['open --phase a=b', "unknown option '--phase'"],
    ['exec abc --bogus ls', "unknown option '--bogus'"],
    ['cp a b', 'One side must be RUN:PATH'],
    ['mcp', 'add --allow-unconfined'],
    ['mcp --allow-unconfined --secret UNSET', 'UNSET is not set'],
    ['list --store mysql://me:hunter2@127.0.0.1/db', 'or a postgres:// URL'],
    ['cleanup --write-off abc', 'needs --reason'],
    ['cleanup --write-off abc --reason x --dry-run', 'cannot be used with'],
  ])('"%s" exits with 2, says why, and creates nothing', async ([line = '', message = ''], t) => {
    const me = user(t);
    const { code, stdout, stderr } = await me.closeout(...line.split(' '));
    expect([code, stdout, stderr]).toEqual([2, '', expect.stringContaining(message)]);
    expect([stderr.includes('hunter2'), existsSync(me.home)]).toEqual([false, false]);
  });

  test.for([
    ['a backend', "export default named('one')", []],
    ['an array', "export default [named('one')]", []],
    ['options', "export default { backend: named('one'), backends: [named('two')] }; setInterval(() => {}, 1000)", []],
    ['named exports', "export const backends = [named('two'), named('one')]", ['--backend', 'one']],
  ] as const)('a config may export %s', async ([, source, flags], t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'my config.mjs' });
    me.write('my config.mjs', `${local} ${source}`);
    expect(await me.json('run', ...flags, 'true')).toMatchObject({ code: 0, value: { backend: 'one' } });
  });

  test.for([
    ["export default [named('one'), named('two')]", 'Choose one with --backend: one, two'],
    ["export default { backend: named('one'), budget: 5 }", '"budget", which is no option'],
    ['export default named', 'must be a backend'],
    ['throw new Error("no token")', 'Cannot load c.mjs: no token'],
  ])('a config with "%s" is refused', async ([source, message = ''], t) => {
    const me = user(t);
    me.write('c.mjs', `${local} ${source}`);
    const { code, stderr } = await me.closeout('run', '--config', 'c.mjs', 'true');
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });

  test('an install without the optional peers says what to install', async (t) => {
    const me = user(t);
    const root = fileURLToPath(built('..'));
    const copy = join(me.dir, 'install');
    for (const name of ['dist', 'package.json']) cpSync(join(root, name), join(copy, name), { recursive: true });
    mkdirSync(join(copy, 'node_modules'));
    for (const name of readdirSync(join(root, 'node_modules')).filter(
      (name) => !/^(pg|pg-boss|@modelcontextprotocol)$/.test(name),
    )) {
      symlinkSync(join(root, 'node_modules', name), join(copy, 'node_modules', name));
    }
    const closeout = (...args: string[]) => me.launch(process.execPath, [join(copy, 'dist/cli/main.js'), ...args]).done;
    const store = `postgres:///none?host=${me.dir}`;
    expect(await closeout('list', '--store', store)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/npm install pg\n/),
    });
    expect(await closeout('worker', '--store', store)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('npm install pg pg-boss'),
    });
    expect(await closeout('mcp', '--allow-unconfined')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('npm install @modelcontextprotocol/sdk'),
    });
    const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
    expect(await closeout('--version')).toMatchObject({ code: 0, stdout: `${version}\n` });
  });
});

test.for(['config.json', 'config.yml'])('%s is refused as data', async (name, context) => {
  const me = user(context);
  const { code, stderr } = await me.closeout('list', '--config', me.write(name, '{}'));
  expect([code, stderr]).toEqual([2, expect.stringContaining('A config is a JavaScript module')]);
});

test("the command line knows the library's errors, from a config, as its own", async (context) => {
  const me = user(context);
  const config = `import { CloseoutError } from '${built('index.js')}';
    export const run = { get deadline() { throw new CloseoutError('bad-request', 'Set JOB_MINUTES.'); } };`;
  const { code, stderr } = await me.closeout('run', '--config', me.write('config.mjs', config), '--', 'true');
  expect([code, stderr]).toEqual([2, expect.stringContaining('Set JOB_MINUTES.')]);
});
