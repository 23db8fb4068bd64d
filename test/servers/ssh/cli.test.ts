import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { bin, isAlive, until, user } from '../../cli/home.js';
import { startServer } from './server.js';

test.concurrent('make builds a program on the machine, over one connection, and its folder is seen gone', async (t) => {
  const [server, me] = [await startServer(t), user(t, { TOKEN: 'hunter-secret' })];
  me.write('src/hello.in', '#!/bin/sh\necho @WORD@\n');
  me.write(
    'Makefile',
    'check: hello\n\t@./hello; id -un; echo $$TOKEN $$PWD\n%: src/%.in\n\tsed s/@WORD@/$@/ $< >$@\n\tchmod +x $@\n',
  );
  const place = ['--param', 'host.destination=build1', '--param', `host.configFile=${server.options.configFile}`];
  const flags = ['--id', 'a', '--in', '.', '--secret', 'TOKEN', '--artifact', 'hello', '--out', 'out'];
  const { code, stdout } = await me.closeout('run', '--backend', 'ssh', ...place, ...flags, '--', 'make');
  const [, folder = ''] = /^hello\nnobody\n\*\*\* (\/var\/tmp\/closeout-\S+)\/box\/workspace$/m.exec(stdout) ?? [];
  expect([code, folder], stdout).toEqual([0, expect.stringMatching(/./)]);
  expect((await me.launch('out/hello', []).done).stdout).toBe('hello\n');
  expect((await me.json('show', 'a')).value.cleanup.status).toBe('verified');
  expect([existsSync(folder), server.logins()]).toEqual([false, 1]);
});

test.concurrent("a task's own exit 255 is its result, under a login of tcsh that prints", async (t) => {
  const [server, me] = [await startServer(t), user(t)];
  server.hook('echo Welcome; echo Mail >&2; pass tcsh; printf Bye');
  const script = 'id -un; head -c 2000000 /dev/urandom >big; sha256sum big >sum; exit 255';
  const flags = ['--user', 'daemon', '--artifact', '*', '--out', 'out'];
  const { code, value, stderr } = await me.json('run', ...server.flags, ...flags, '--', 'sh', '-c', script);
  expect([code, stderr, server.folders()]).toEqual([255, expect.stringMatching(/^daemon$/m), []]);
  expect(value).toMatchObject({ task: { exitCode: 255 }, cleanup: { status: 'verified' } });
  expect((await me.launch('sh', ['-c', 'cd out && sha256sum -c sum']).done).code).toBe(0);
});

test.concurrent.for([
  ['cleanup', [], 'echo go >"$0"', 'success'],
  ['cancel', ['left'], ':', 'cancelled'],
] as const)('after a crash, %s finds the machine in the log', async ([command, args, next, outcome], t) => {
  const [server, me] = [await startServer(t), user(t)];
  const flags = server.flags.map((flag) => flag.replace(server.options.configFile, (path) => relative(me.cwd, path)));
  const script = 'echo started $$; until [ -e "$0" ]; do sleep 0.1; done';
  const running = me.start(['run', '--id', 'left', '--temp-key', ...flags, 'sh', '-c', script, server.at('go')]);
  await running.said('started');
  running.child.kill('SIGKILL');
  const pid = Number(/started (\d+)/.exec((await running.done).stdout)?.[1]);
  expect(isAlive(pid)).toBe(true);
  await me.launch('sh', ['-c', next, server.at('go')]).done;
  const { code, stdout } = await me.start([command, ...args], { cwd: '/' }).done;
  expect([code, stdout]).toEqual([0, expect.stringMatching(`task +${outcome}`)]);
  expect([server.folders(), me.leftovers(), isAlive(pid)]).toEqual([[], [], false]);
});

test.concurrent('a changed host key is refused, though an old connection is open, and the run waits for the right one', async (t) => {
  const [server, me] = [await startServer(t), user(t)];
  const running = me.start(['run', '--id', 'left', ...server.flags, 'sh', '-c', 'echo started; sleep 1']);
  await running.said('started');
  running.child.kill('SIGKILL');
  await running.done;
  const known = readFileSync(server.at('known'));

  await server.restartWith('other');
  const cleaning = me.start(['cleanup']);
  await until(async () => (await me.closeout('show', 'left')).stdout.includes('Its host key has changed'));
  expect([server.logins(), server.folders().length, readFileSync(server.at('known'))]).toEqual([0, 1, known]);

  await server.restartWith('host');
  const { code, stdout } = await cleaning.done;
  expect([code, stdout, server.folders()]).toEqual([0, expect.stringMatching('task +success'), []]);
});

test.concurrent("a session's later commands find the machine in the log, and Ctrl-C in its shell interrupts one command", async (t) => {
  const [server, me] = [await startServer(t), user(t)];
  chmodSync(me.write('go', '#!/bin/sh\necho $((6 * 7))nd; exec sleep 600'), 0o755);
  await me.closeout('open', '--id', 's', ...server.flags);
  expect(await me.closeout('cp', 'go', 's:')).toMatchObject({ code: 0 });
  const terminal = me.launch('script', ['-qec', `exec '${process.execPath}' '${bin}' shell s`, '/dev/null']);
  await terminal.said('sandbox$ ');
  terminal.child.stdin?.write('N=20; ./go\n');
  await terminal.said('42nd');
  terminal.child.stdin?.write('\x03');
  await until(() => terminal.seen.stdout.endsWith('sandbox$ '));
  terminal.child.stdin?.write('exit $((N + 1))\n');
  expect([(await terminal.done).code, (await me.closeout('finish', 's')).code, server.folders()]).toEqual([21, 0, []]);
});
