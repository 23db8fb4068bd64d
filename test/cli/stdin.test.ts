import { existsSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bin, type User, until, user } from './home.js';

const note = 'closeout: standard input was not passed to the task; --stdin passes it on\n';

function shell(me: User, line: string) {
  const script = `closeout() { "$NODE" "$BIN" "$@"; }; ${line}`;
  return me.launch('sh', ['-c', script], { env: { NODE: process.execPath, BIN: bin } }).done;
}

test('--stdin, --workdir and --finally work together, and the text names the phase that failed', async (t) => {
  const me = user(t);
  me.write('app/name', 'app\n');
  const flags = `--in . --stdin --workdir app --finally 'cat name -; exit 4'`;
  const { code, stdout, stderr } = await shell(me, `printf 'a\\nb\\n' | closeout run ${flags} sh -c 'read a; exit 3'`);
  expect([code, stdout]).toEqual([3, expect.stringMatching(/^app\nb\n.*exit 3 in .*, in phase task\n/s)]);
  expect(stderr).not.toContain(note);
});

test.for([
  ['a pipe', 'echo kept | { closeout run --quiet --json cat >/dev/null; cat; }'],
  ['a file', 'echo kept >file; { closeout run --quiet --json cat >/dev/null; cat; } <file'],
])('input in %s that is not passed on gets a note, and stays for the next command', async ([, line], t) => {
  expect(await shell(user(t), line)).toMatchObject({ stdout: 'kept\n', stderr: note });
});

test.for([
  ['an idle socket', 'closeout run --quiet cat'],
  ['an idle pipe', 'mkfifo idle; closeout run --quiet cat <>idle'],
  ['an empty pipe', 'true | closeout run --quiet cat'],
  ['/dev/null', 'closeout run --quiet cat </dev/null'],
  ['a closed input', 'closeout run --quiet cat <&-'],
])('%s gets no note', async ([, line], t) => {
  expect(await shell(user(t), line)).toMatchObject({ code: 0, stderr: '' });
});

test('Ctrl-C during the wait for input exits with 130, and leaves no run and no bytes', async (t) => {
  const me = user(t);
  const stored = () => (existsSync(`${me.db}.blobs`) ? readdirSync(`${me.db}.blobs`) : []);
  const { child, done } = me.start(['run', '--stdin', 'cat']);
  // Less than 64 KiB would wait in memory.
  child.stdin?.write(Buffer.alloc(100_000));
  await until(() => stored().length > 0);
  child.kill('SIGINT');
  expect([(await done).code, stored(), (await me.json('list')).value]).toEqual([130, [], []]);
});
