import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bin, user } from './home.js';

const printing = (...names: string[]) => [
  'sh',
  '-c',
  `printf '%s|' ${names.map((name) => `"\${${name}-unset}"`).join(' ')}`,
];

/** Runs the command as npm installs it: through a link, and by the interpreter on its first line. */
function installed(me: ReturnType<typeof user>) {
  const link = join(me.dir, 'closeout');
  symlinkSync(bin, link);
  const [interpreter = '', ...first] = (/^#!(.*)/.exec(readFileSync(bin, 'utf8'))?.[1] ?? '').split(' ');
  return (...args: string[]) => me.launch(interpreter, [...first, link, ...args]).done;
}

test("--env takes a value or the caller's, and wins over files, as a later one does", async (context) => {
  const me = user(context, { MINE: 'mine', EMPTY: '' });
  me.write(
    'a é.env',
    '\ufeffA=1\r\n\r\n  # note\r\n# X=1\r\nexport B="x\r\n  # y"\r\n  C=1 # why\r\nD=1\rKEPT=1\r\n# Y=1',
  );
  me.write('b.env', "C='2 # 2'\nD=2");
  const flags = '-e D=3 -e D=4=4 -e MINE --env EMPTY -e ABSENT -e KEPT'.split(' ');
  const task = printing('A', 'B', 'C', 'D', 'MINE', 'EMPTY', 'ABSENT', 'KEPT', 'X', 'Y');
  const result = await installed(me)('run', '--quiet', ...flags, '--env-file', 'a é.env', '--env-file=b.env', ...task);
  expect(result).toMatchObject({ code: 0, stdout: '1|x\n  # y|2 # 2|4=4|mine||unset|1|unset|unset|' });
});

test('a name that --secret gives too is masked and not logged', async (context) => {
  const me = user(context, { MINE: 'from-the-caller' });
  me.write('.env', 'TOKEN=from-the-file\nMINE=loses\nPLAIN=logged-value');
  const flags = '--id one --quiet --env-file .env -e MINE --secret TOKEN --secret MINE'.split(' ');
  const result = await me.closeout(
    'run',
    ...flags,
    'sh',
    '-c',
    'echo $TOKEN $MINE $PLAIN; echo $TOKEN $MINE | tr a-z A-Z',
  );
  expect(result.stdout).toBe('*** *** logged-value\nFROM-THE-FILE FROM-THE-CALLER\n');
  const { stdout: log } = await me.closeout('events', 'one');
  expect(log).toContain('logged-value');
  expect(log).not.toMatch(/from-the|loses/);
});

test.for([
  [undefined, [], 'Cannot read it'],
  [Buffer.from('\ufeffA=private', 'utf16le'), [], 'UTF-8'],
  ['my-name=private', [], 'Each line must be NAME=VALUE'],
  ['A=private', ['--secret', 'A', '--enqueue'], 'A worker reads the secret A'],
  ['', ['--secret', 'A', '-e', 'A=1'], 'both as a logged variable and as a secret'],
  ['', ['-e', '=1'], 'Give NAME=VALUE'],
] as const)('bad variables are refused, and no file is quoted (%#)', async ([content, flags, words], context) => {
  const me = user(context);
  if (content !== undefined) me.write('.env', content);
  const result = await installed(me)('run', '--env-file', '.env', ...flags, 'true');
  expect(result).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
  expect(result.stderr).not.toContain('private');
});

test.for([[[]], [['--']]])("the task's own --env-file reaches it, after %j", async ([dashes = []], context) => {
  const me = user(context);
  me.write('app.js', 'console.log(process.env.MADE, process.argv.slice(2))');
  const flags = ['--quiet', '--in', '.', '--phase', 'make=echo MADE=yes >gen.env', ...dashes];
  const result = await installed(me)('run', ...flags, 'node', '--env-file=gen.env', 'app.js', '', 'a  *');
  expect(result).toMatchObject({ code: 0, stdout: "yes [ '', 'a  *' ]\n", stderr: '' });
});

test('a leading ~ in a path is the home folder', async (context) => {
  const me = user(context);
  const closeout = installed(me);
  writeFileSync(join(me.dir, 'a.env'), 'A=1');
  writeFileSync(join(me.dir, 'c.mjs'), 'export const run = {}');
  const kept = ['--store=~/s.db', '--blobs=~/blobs', '--config=~/c.mjs'];
  const flags = ['--id=one', '--in=~/my project é', '--env-file=~/a.env', '--out=~/x', '--artifact=r'];
  expect(await closeout('run', ...kept, ...flags, 'touch', 'r')).toMatchObject({ code: 0 });
  await closeout('artifacts', 'one', ...kept, '--out=~');
  await closeout('report', ...kept, '--html=~/r.html');
  expect(['x/r', 'r', 'r.html', 's.db', 'blobs'].filter((path) => !existsSync(join(me.dir, path)))).toEqual([]);
  expect(me.has('~')).toBe(false);
});
