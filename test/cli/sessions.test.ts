import { randomBytes } from 'node:crypto';
import { chmodSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bin, built, type User, until, user } from './home.js';

function piped(me: User, input: string | Buffer, ...args: string[]) {
  const running = me.start(args);
  running.child.stdin?.end(input);
  return running.done;
}

describe.concurrent('sessions', () => {
  test("one is opened, used and finished by separate processes, with the config's backend and defaults", async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'c.mjs' });
    me.write(
      'c.mjs',
      `import { localBackend } from '${built('backends/local/index.js')}';
      export default { ...localBackend(), name: 'mine' };
      export const run = { artifact: ['made'], out: 'results', retry: true, idle: '1h' };`,
    );
    const opened = await me.start(['open', '--secret', 'TOKEN'], { env: { TOKEN: 'hunter2-hunter2' } }).done;
    expect(opened).toMatchObject({ code: 0, stdout: expect.stringMatching(/^\w{16}\n$/) });
    const id = opened.stdout.trim();

    const script = 'echo "$TOKEN $A $*"; echo problem >&2; echo once >>made; exit 3';
    const args = [
      'exec',
      id.slice(0, 6),
      '--command-id',
      'first',
      '-e',
      'A=é',
      'sh',
      '-c',
      script,
      'sh',
      '-e',
      '--stdin',
    ];
    const first = await me.closeout(...args);
    expect(first).toMatchObject({ code: 3, stdout: '*** é -e --stdin\n', stderr: 'problem\n' });
    const [again, late, lost, shown, listed] = await Promise.all([
      me.closeout(...args),
      me.closeout('exec', id, '--timeout', '100ms', '--', 'sleep', '600'),
      me.start(['exec', id, 'true'], { env: { CLOSEOUT_CONFIG: '' } }).done,
      me.closeout('show', id),
      me.closeout('list'),
    ]);
    expect([again, late.code]).toEqual([first, 124]);
    expect(lost.stderr).toMatch(/no backend called "mine".*Add --config .*c\.mjs/);
    expect(shown.stdout).toMatch(/open session[\s\S]*Next: closeout exec \w+ --config /);
    expect(listed.stdout).toMatch(/session +\d commands?, deadline at/);

    expect(await me.json('finish', id, '--exit-code', '4')).toMatchObject({
      code: 4,
      value: { backend: 'mine', task: { outcome: 'failure' }, cleanup: { status: 'verified' } },
    });
    expect([me.read('results/made'), me.leftovers(), me.processes()]).toEqual(['once\n', [], []]);
    expect(await me.closeout('exec', id, 'true')).toMatchObject({
      code: 125,
      stderr: expect.stringMatching(/has ended.*closeout open/),
    });
  });

  test('exec streams its input, and Ctrl-C or a reader that leaves ends that command alone', async (t) => {
    const me = user(t);
    await me.closeout('open', '--id', 's');
    const [cat, other] = [me.start(['exec', 's', '--stdin', 'cat']), me.start(['exec', 's', '--stdin', 'cat'])];
    for (const running of [cat, other]) running.child.stdin?.write('ping\n');
    await Promise.all([cat.said('ping'), other.said('ping')]);
    cat.child.kill('SIGINT');
    expect((await cat.done).code).toBe(130);
    other.child.stdin?.end('pong\n');
    expect(await other.done).toMatchObject({ code: 0, stdout: 'ping\npong\n' });

    const endless = me.start(['exec', 's', 'sh', '-c', 'while sleep 0.05; do echo more; done']);
    await endless.said('more');
    endless.child.stdout?.destroy();
    expect((await endless.done).code).toBe(141);

    const named = ['exec', 's', '--command-id', 'count', '--stdin', 'wc', '-c'];
    expect((await piped(me, 'abc', ...named)).stdout.trim()).toBe('3');
    expect(await piped(me, 'abcd', ...named)).toMatchObject({ code: 125, stdout: '' });
    expect((await me.closeout('finish', 's')).code).toBe(0);
  });

  test('exec fails if the host dropped output before it was read', async (t) => {
    const me = user(t);
    await me.closeout('open', '--id', 's');
    const flood = me.start(['exec', 's', 'sh', '-c', 'head -c 30000000 /dev/zero; touch "$0/written"', me.cwd]);
    flood.child.stdout?.pause();
    await until(() => me.has('written'));
    flood.child.stdout?.resume();
    const { code, stderr } = await flood.done;
    expect([code, stderr]).toEqual([125, expect.stringContaining('some output is missing')]);
    await me.closeout('finish', 's');
  });

  test('cp copies folders both ways, with their bytes and programs, and through no link', async (t) => {
    const me = user(t);
    const bytes = randomBytes(100_000);
    me.write('my é/deep/[id].bin', bytes);
    chmodSync(me.write('my é/-go', '#!/bin/sh\nln -s /etc/passwd link'), 0o755);
    await me.closeout('open', '--id', 's');
    expect((await me.closeout('cp', 'my é', 's:in')).code).toBe(0);
    expect((await me.closeout('exec', 's', '--workdir', 'in', '--', './-go')).code).toBe(0);

    mkdirSync(join(me.cwd, 'trap'));
    mkdirSync(join(me.cwd, 'elsewhere'));
    symlinkSync('../elsewhere', join(me.cwd, 'trap/deep'));
    const [folder, file, trapped, climbing] = await Promise.all([
      me.closeout('cp', 's:in', 'back/'),
      me.closeout('cp', 's:in/deep/[id].bin', 'one.bin'),
      me.closeout('cp', 's:in/.', 'trap'),
      me.closeout('cp', 'my é', 's:../out'),
    ]);
    expect(folder).toMatchObject({ code: 1, stderr: expect.stringContaining('left out: in/link') });
    expect([file.code, trapped.code, climbing.code]).toEqual([0, 1, 2]);
    for (const path of ['back/in/deep/[id].bin', 'one.bin'])
      expect(bytes.equals(readFileSync(join(me.cwd, path)))).toBe(true);
    const isProgram = (path: string) => (statSync(join(me.cwd, path)).mode & 0o100) !== 0;
    expect(['back/in/-go', 'one.bin'].map(isProgram)).toEqual([true, false]);
    expect([me.has('back/in/link'), readdirSync(join(me.cwd, 'elsewhere'))]).toEqual([false, []]);
    await me.closeout('finish', 's');
  });

  test("shell looks around in a copy of a failed run's checkpoint, and removes it", async (t) => {
    const me = user(t);
    await me.closeout(
      'run',
      '--id',
      'bad',
      '-e',
      'A=kept',
      '--rate',
      'host=1',
      '--checkpoint',
      'failure',
      'sh',
      '-c',
      'echo clue >log; false',
    );
    expect(await piped(me, 'cat log; echo $A; exit 7', 'shell', 'bad')).toMatchObject({
      code: 7,
      stdout: 'clue\nkept\n',
    });
    const [copy] = (await me.json('list')).value;
    expect([copy.source, copy.usage.modelledMaxMicros]).toEqual(['a shell in the checkpoint of bad', 1_250_000]);
    expect([me.leftovers(), me.processes()]).toEqual([[], []]);
  });

  test('on a terminal, Ctrl-C in a shell interrupts its command, and leaving keeps the session', async (t) => {
    const me = user(t);
    await me.closeout('open', '--id', 's');
    const terminal = me.launch('script', ['-qec', `exec '${process.execPath}' '${bin}' shell s`, '/dev/null']);
    const type = (text: string) => terminal.child.stdin?.write(text);
    await terminal.said('sandbox$ ');
    type(`N=20; sh -c 'echo $((6 * 7))nd; exec sleep 600'\n`);
    await terminal.said('42nd');
    type('\x03');
    await until(() => terminal.seen.stdout.endsWith('sandbox$ '));
    type('exit $((N + 1))\n');
    expect((await terminal.done).code).toBe(21);
    expect((await me.closeout('finish', 's')).stderr).toBe('');
  });
});
