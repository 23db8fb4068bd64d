import { Command } from 'commander';
import { expect, type TestContext, test } from 'vitest';
import { withDefaults } from '../../cli/flags/defaults.js';
import { addRunFlags } from '../../cli/flags/run.js';
import { many } from '../../cli/flags/values.js';
import { envOf } from '../../cli/run/env.js';
import { user } from './home.js';

function flagsWith(context: TestContext, source: string, ...args: string[]) {
  const config = user(context).write('config.mjs', source);
  const command = addRunFlags(new Command()).option('--later-flag <text>', '', many).parse(args, { from: 'user' });
  return withDefaults(command, { ...command.opts(), config });
}

test('a config that holds only defaults drives a run, and other commands take it', async (context) => {
  const me = user(context, { CLOSEOUT_CONFIG: 'c.mjs' });
  me.write('c.mjs', "export const run = { artifact: ['r'], out: 'results', env: { A: 1, B: 'b' }, quiet: true }");
  expect(await me.closeout('run', '-e', 'B=mine', 'sh', '-c', 'echo $A $B >r')).toMatchObject({ code: 0, stdout: '' });
  expect(me.read('results/r')).toBe('1 mine\n');
  expect((await me.json('list')).value).toHaveLength(1);
});

test.for([
  'export const run = DEFAULTS',
  'export const defaults = DEFAULTS; export default []; export function run() {}',
  'export default { run: DEFAULTS }',
  'export default { defaults: DEFAULTS, budgetMicros: 5 }',
])('%s is parsed as flags are', async (source, context) => {
  const defaults = `{ deadline: '10m', 'max-output-bytes': '1kB', cpus: 1.5, in: false, retry: true, git: false,
    laterFlag: ['-a', 'b'], artifact: 'dist', param: { 'host.a': [1] }, image: undefined }`;
  expect(await flagsWith(context, source.replace('DEFAULTS', defaults))).toEqual({
    ...{ deadline: 600_000, maxOutputBytes: 1024, cpus: 1.5, in: false, retry: true, laterFlag: ['-a', 'b'] },
    ...{ artifact: ['dist'], param: [['host.a', '[1]']], env: [], config: expect.any(String) },
  });
});

test.for([
  [{ deadline: '1m', artifact: ['a'] }, '--deadline 1s --artifact b', { deadline: 1000, artifact: ['b'] }],
  [{ tag: { a: 1, b: 1 } }, '--tag b=2', { tag: Object.entries({ a: '1', b: '2' }) }],
  [{ backend: 'docker', image: 'x', retry: true }, '--backend local', { backend: 'local', retry: true }],
  [{ backend: 'docker', image: 'x' }, '--backend docker', { backend: 'docker', image: 'x' }],
  [{ in: 'src', include: ['a'] }, '--no-in', { in: false }],
  [{ in: false }, '--git', { git: true }],
  [{ out: 'x' }, '--enqueue', { enqueue: true }],
  [{ enqueue: true }, '--out x', { out: 'x' }],
] as const)('over %j, "%s" wins', async ([defaults, line, expected], context) => {
  const flags = await flagsWith(context, `export const run = ${JSON.stringify(defaults)}`, ...line.split(' '));
  expect(flags).toEqual({ ...expected, env: [], config: expect.any(String) });
});

test("the command line's file and secret win over a default variable", async (context) => {
  const file = user(context).write('.env', 'A=file');
  const source = 'export const run = { env: { A: 1, B: 1, C: 1 } }';
  expect(envOf(await flagsWith(context, source, '--env-file', file, '--secret', 'B'))).toEqual({ A: 'file', C: '1' });
});

test.for([
  ["{ dedline: '1m' }", '"dedline" is no flag'],
  ["{ store: 'x.db' }", 'CLOSEOUT_STORE'],
  ['{ deadline: 90 }', 'Give each number a unit'],
  ["{ checkpoint: 'never' }", 'always, failure'],
  ["{ retry: 'no' }", 'true or false'],
  ['{ image: true }', 'text or a number'],
  ["{ image: ['a', 'b'] }", 'one value'],
  ["{ enqueue: true, out: 'x' }", 'cannot be used with'],
  ["['--retry']", 'must be an object'],
  ['{}; export const defaults = {}', 'twice'],
])('the defaults %s are refused', async ([defaults, words = ''], context) => {
  await expect(flagsWith(context, `export const run = ${defaults}`)).rejects.toMatchObject({
    code: 'bad-request',
    message: expect.stringContaining(words),
  });
});
