import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import type { CommandSpec, Host, TaskSpec } from '../../backends/host.js';
import { resultOfCommand } from '../../backends/sessions.js';
import { contextOf, intentOf, taskOf, until } from '../local/sandbox.js';

const SECRET = 'tok-12345-secret';
const refused = { kind: 'refused' };
const terminated = { exitCode: null, signal: 'SIGTERM' };
export const sh = (script: string, more: Partial<CommandSpec> = {}) => ({ argv: ['sh', '-c', script], ...more });

/** Leaves three children, each of which has shed more of what ties it to its command. Each writes its pid to `pids`. */
const SCATTER = `child='echo $$ >>pids; exec sleep 600'; : >pids
  sh -c "$child" & setsid sh -c "$child" & (env -i PATH="$PATH" setsid sh -c "$child" &)
  until [ "$(wc -l <pids)" -eq 3 ]; do sleep 0.01; done`;
const COUNT_ALIVE = `for pid in $(cat pids); do grep -s ') [^Z]' /proc/$pid/stat; done | wc -l`;

/** The calls that one process makes on a session. */
export function callerOf(host: Host, id: string) {
  const calls = host.sessions ?? expect.unreachable();
  const context = contextOf();
  const page = (commandId: string, spec?: CommandSpec, cursor: string | null = null, waitMs = 0) =>
    calls.command(id, { commandId, spec, cursor, waitMs }, context);
  const run = (commandId: string, spec?: CommandSpec, onOutput?: Parameters<typeof resultOfCommand>[1]) =>
    resultOfCommand((cursor, mustSend) => page(commandId, mustSend ? spec : undefined, cursor, 10_000), onOutput);
  return {
    page,
    run,
    says: async (script: string) => (await run(randomBytes(8).toString('hex'), sh(script))).stdout.trim(),
    /** Starts a command, and waits for its first output. */
    start: (commandId: string, spec: CommandSpec) =>
      until(async () => (await page(commandId, spec, null, 10_000)).chunks.length > 0),
    open: (more?: Partial<TaskSpec>) =>
      calls.open(id, taskOf([], { phases: [], secrets: { env: { TOKEN: SECRET } }, ...more }), context),
    write: (commandId: string, text: string | null) =>
      calls.write(id, commandId, text === null ? null : Buffer.from(text), context),
    kill: (commandId: string) => calls.kill(id, commandId, context),
    writeFile: (path: string, text: string) => calls.writeFile(id, path, Buffer.from(text), context),
    finish: (exitCode: number) => calls.finish(id, exitCode, context),
    execute: (script: string) => host.execute(id, taskOf(script), context),
    report: () => host.report(id, { waitMs: 0 }, context),
    stop: () => host.stop(id, { unstartedOnly: false }, context),
    list: (pattern: string) => host.listFiles(id, pattern, 1000, context),
    async text(path: string, meanwhile?: () => Promise<unknown>) {
      const file = await host.readFile(id, path, 2 ** 20, context);
      await meanwhile?.();
      return 'refused' in file ? null : `${await buffer(file.bytes)}`;
    },
  };
}

/**
 * What every host promises of its session calls. `newHosts` gives two objects for one scope, as two processes have.
 * `finishSignal` is what the host ends the commands with that still run at the finish.
 */
export function callsSuite(newHosts: () => readonly [Host, Host], { finishSignal = 'SIGTERM' } = {}) {
  async function created() {
    const [first, second] = newHosts();
    const context = contextOf();
    const { id } = await first.create(intentOf(), context);
    onTestFinished(async () => {
      await second.stop(id, { unstartedOnly: false }, context);
      await second.delete(id, null, context);
    });
    await first.handshake(id, {}, context);
    await first.stage(id, null, context);
    return [callerOf(first, id), callerOf(second, id)] as const;
  }
  async function opened(more?: Partial<TaskSpec>) {
    const callers = await created();
    await callers[0].open(more);
    return callers;
  }

  test('two opens at once give one task, in which an id that is sent twice at once runs once', async () => {
    const [a, b] = await created();
    expect(await Promise.all([a.open(), b.open()])).toEqual([{ state: 'running' }, { state: 'running' }]);
    const id = '../any tëxt/';
    expect(await b.page(id)).toMatchObject({ state: 'not-started', chunks: [] });
    const spec = sh('echo once >>tally; echo $$; echo no >/dev/stderr; exit 3');
    const [one, other] = await Promise.all([a.run(id, spec), b.run(id, spec)]);
    expect(one).toMatchObject({ exitCode: 3, signal: null, timedOut: false, stderr: 'no\n', truncated: false });
    expect([other, await b.run(id, spec), await b.run(id)]).toEqual([one, one, one]);
    expect(await b.text('tally')).toBe('once\n');
  });

  test('another command under the same id is refused, and the order of variables makes no other', async () => {
    const [a, b] = await opened();
    const spec = sh('echo $X$Y', { env: { X: '1', Y: '2' } });
    await a.run('id', spec);
    for (const change of [sh('touch ran'), { env: { X: '2' } }, { cwd: 'sub' }, { stdin: Buffer.from('x') }]) {
      await expect(b.run('id', { ...spec, ...change })).rejects.toMatchObject(refused);
    }
    expect(await b.run('id', { ...spec, env: { Y: '2', X: '1' } })).toMatchObject({ stdout: '12\n' });
    expect(await b.text('ran')).toBeNull();
  });

  test('a timeout is a value, also for a command that answers it with exit 0', async () => {
    const [a, b] = await opened();
    const result = await a.run('slow', sh('trap "exit 0" TERM; sleep 600 & wait', { timeoutMs: 300 }));
    expect(result).toMatchObject({ ...terminated, timedOut: true });
    await b.kill('slow');
    expect(await b.run('slow')).toEqual(result);
    expect(await b.run('quick', sh('true', { timeoutMs: 2 ** 32 }))).toMatchObject({ exitCode: 0, timedOut: false });
  });

  test('a kill ends all that its command started, and nothing of another', async () => {
    const [a, b] = await opened();
    await a.start('neighbour', sh('echo up; until [ -e go ]; do sleep 0.05; done'));
    await a.start('victim', sh(`${SCATTER}; echo up; sleep 600`));
    expect(await b.says(COUNT_ALIVE)).toBe('3');
    await Promise.all([a.kill('victim'), b.kill('victim')]);
    expect(await b.says(COUNT_ALIVE)).toBe('0');
    expect(await a.run('victim')).toMatchObject({ ...terminated, timedOut: false, stdout: 'up\n', stderr: '' });
    await b.writeFile('go', '');
    expect(await a.run('neighbour')).toMatchObject({ exitCode: 0 });
  });

  test('a command that is killed before it is sent never runs, and one that is killed at once ends', async () => {
    const [a, b] = await opened();
    await b.kill('early');
    expect(await a.run('early', sh('touch ran'))).toMatchObject({ ...terminated, timedOut: false });
    expect(await a.text('ran')).toBeNull();
    const [result] = await Promise.all([a.run('racing', { argv: ['sleep', '600'] }), b.kill('racing')]);
    // A command that is still starting can miss the first signal.
    expect(result).toMatchObject({ exitCode: null, signal: expect.stringMatching(/^SIG(TERM|KILL)$/) });
  });

  test('input is empty by default, and bytes arrive whole, also through /dev/stdin or if they go unread', async () => {
    const [a] = await opened();
    expect(await a.run('none', sh('cat'))).toMatchObject({ exitCode: 0, stdout: '' });
    const stdin = randomBytes(300_000);
    const echoed: Uint8Array[] = [];
    await a.run('bytes', sh('cat', { stdin }), ({ bytes }) => echoed.push(bytes));
    expect(Buffer.concat(echoed).equals(stdin)).toBe(true);
    const byName = sh('sleep 0.1; cat /dev/stdin', { stdin: Buffer.from('é') });
    expect(await a.run('by name', byName)).toMatchObject({ exitCode: 0, stdout: 'é' });
    expect(await a.run('unread', sh('true', { stdin }))).toMatchObject({ exitCode: 0 });
  });

  test('an open input is fed by any process until it is ended', async () => {
    const [a, b] = await opened();
    await a.page('cat', sh('cat', { stdin: 'open' }));
    await b.write('cat', 'one ');
    await until(async () => (await a.page('cat', undefined, null, 10_000)).chunks.length > 0);
    await a.write('cat', 'two');
    await b.write('cat', null);
    await a.write('cat', null);
    await expect(a.write('cat', 'late')).rejects.toMatchObject(refused);
    expect(await a.run('cat')).toMatchObject({ exitCode: 0, stdout: 'one two' });
    await a.page('closed', sh('sleep 600'));
    for (const id of ['closed', 'unknown']) await expect(b.write(id, 'x')).rejects.toMatchObject(refused);
  });

  test.for([
    ['has exited', 'head -c 1'],
    ['has closed its input', 'head -c 1; exec sleep 600 <&-'],
  ])('a write is refused once the command %s, also if it was under way', async ([, script]) => {
    const [a] = await opened();
    await a.page('reader', sh(script, { stdin: 'open' }));
    await expect(a.write('reader', 'x'.repeat(1_000_000))).rejects.toMatchObject(refused);
    await expect(a.write('reader', 'x')).rejects.toMatchObject(refused);
    await a.write('reader', null);
    expect(await a.says('echo on')).toBe('on');
  });

  test('/dev/stdin can still be opened once the input has ended', async () => {
    const [a] = await opened();
    const script = 'echo up; until [ -e go ]; do sleep 0.02; done; cat /dev/stdin';
    await a.start('late', sh(script, { stdin: 'open', timeoutMs: 30_000 }));
    await a.write('late', 'hi');
    await a.write('late', null);
    await a.writeFile('go', '');
    expect(await a.run('late')).toMatchObject({ exitCode: 0, stdout: 'up\nhi' });
  });

  test.for([
    ['grows', 'echo more >>log', 'first\nmore\n'],
    ['is written anew', 'echo 2 >log', '2\n'],
    ['is replaced', 'echo the second >draft; mv draft log', 'the second\n'],
  ])('a file that %s during its read comes whole, as it was before or after', async ([, change, after]) => {
    const [a] = await opened();
    await a.says('echo first >log');
    expect(['first\n', after]).toContain(await a.text('log', () => a.says(change)));
  });

  test('a folder can be listed while files come and go in it', async () => {
    const [a] = await opened();
    const churn = 'mkdir b/t; touch b/t/1 b/t/2 b/t/3 b/t/4; rm -r b/t; sleep 0.01';
    await a.start('build', sh(`mkdir b; touch b/kept b/z; echo up; while :; do ${churn}; done`));
    for (let round = 0; round < 10; round++) {
      expect((await a.list('b')).map(({ path }) => path)).toEqual(expect.arrayContaining(['b/kept', 'b/z']));
    }
  });

  test('a server outlives its command without changing its result, until that command is killed', async () => {
    const [a, b] = await opened();
    const talker = '(until [ -e go ]; do sleep 0.02; done; echo later; touch said) &';
    const result = await a.run('server', sh(`${SCATTER}; ${talker} echo up`));
    expect(result).toMatchObject({ exitCode: 0, stdout: 'up\n' });
    expect(await b.says(`touch go; until [ -e said ]; do sleep 0.02; done; ${COUNT_ALIVE}`)).toBe('3');
    await b.kill('server');
    expect(await b.says(COUNT_ALIVE)).toBe('0');
    expect(await b.run('server')).toEqual(result);
  });

  test('output is masked for a process that never had the secrets, also across writes and pages', async () => {
    const [a, b] = await opened();
    const split = `printf ${SECRET.slice(0, 5)} >&2; sleep 0.1; printf '${SECRET.slice(5)} tok' >&2`;
    await a.page('leak', sh(`yes $TOKEN | head -n 150000; ${split}`));
    const { stdout, stderr, truncated } = await b.run('leak');
    expect({ stderr, truncated }).toEqual({ stderr: '*** tok', truncated: false });
    expect(stdout === '***\n'.repeat(150_000)).toBe(true);
  });

  test('of a flood, the start and the end are kept, and so is the other stream', async () => {
    const [a, b] = await opened({ secrets: {} });
    const flood = 'head -c 15000000 /dev/zero';
    await a.run('flood', sh(`printf START; ${flood}; printf middle >&2; ${flood}; printf END`));
    const pieces: Uint8Array[] = [];
    const result = await b.run('flood', undefined, ({ stream, bytes }) => stream === 'stdout' && pieces.push(bytes));
    const kept = Buffer.concat(pieces);
    expect([result.exitCode, result.stderr, result.truncated]).toEqual([0, 'middle', true]);
    expect(`${kept.subarray(0, 5)} ${kept.subarray(-3)}`).toBe('START END');
    expect(kept.length).toBeLessThan(24 * 2 ** 20);
  });

  test('the first finish stands, and afterwards old commands can be read and no new one runs', async () => {
    const [a, b] = await opened();
    const spec = sh('echo $TOKEN; exit 2');
    const before = await a.run('before', spec);
    await a.start('cut', sh('trap "exit 0" TERM; echo up; sleep 600 & wait'));
    await expect(a.finish(256)).rejects.toMatchObject(refused);
    const report = await b.finish(5);
    expect(report).toMatchObject({ state: 'ended', result: { exitCode: 5 } });
    expect([await a.finish(0), await a.open()]).toEqual([report, report]);

    expect(await b.run('before', spec)).toEqual({ ...before, stdout: '***\n' });
    expect(await b.run('cut')).toMatchObject({ exitCode: null, signal: finishSignal, timedOut: false, stdout: 'up\n' });
    await b.kill('before');
    await expect(b.run('late', sh('touch ran'))).rejects.toMatchObject(refused);
    await expect(b.run('before', sh('touch ran'))).rejects.toMatchObject(refused);
    await expect(b.writeFile('ran', '')).rejects.toMatchObject(refused);
    expect(await b.page('late')).toMatchObject({ state: 'not-started' });
    expect(await b.text('ran')).toBeNull();
  });

  /** What each call gives that needs a session: its refusal, or else its answer. */
  async function answersOf(caller: ReturnType<typeof callerOf>) {
    const calls = {
      read: async () => (await caller.page('c')).state,
      send: () => caller.page('c', sh('touch ran')),
      input: () => caller.write('c', 'text'),
      endInput: () => caller.write('c', null),
      kill: () => caller.kill('c'),
      writeFile: () => caller.writeFile('ran', ''),
      finish: async () => (await caller.finish(0)).state,
    };
    const answers: Record<string, unknown> = {};
    for (const [name, call] of Object.entries(calls)) {
      answers[name] = await call().catch(({ kind, message }) => `${kind}: ${message}`);
    }
    expect(await caller.text('ran')).toBeNull();
    return answers;
  }
  const allRefused = (message: string) => {
    const text = `refused: ${message}`;
    return { read: 'not-started', send: text, input: text, endInput: text, kill: text, writeFile: text, finish: text };
  };

  test('no command runs before the open, and no open succeeds after a stop', async () => {
    const [a, b] = await created();
    const unstarted = { ...allRefused('The task has not started.'), finish: 'not-started' };
    expect(await answersOf(a)).toEqual(unstarted);
    await b.stop();
    expect(await a.open()).toEqual({ state: 'not-started' });
    expect(await answersOf(a)).toEqual(unstarted);
  });

  test('a session that has ended refuses all that would add to it', async () => {
    const [a, b] = await opened();
    await b.stop();
    const idle = { endInput: undefined, kill: undefined, finish: 'ended' };
    expect(await answersOf(a)).toEqual({ ...allRefused('The task has ended.'), ...idle });
  });

  test('a task with phases takes no command, and no finish can make it a success', async () => {
    const [a, b] = await created();
    const running = b.execute('sleep 600');
    await until(async () => (await a.report()).state === 'running');
    const refusals = allRefused('The task has phases, and so takes no commands.');
    await expect(a.writeFile('ran', 'x'.repeat(100_000))).rejects.toMatchObject(refused);
    expect(await answersOf(a)).toEqual(refusals);
    await a.stop();
    expect(await running).toMatchObject({ result: { signal: expect.any(String), timedOut: false } });
    expect(await answersOf(a)).toEqual(refusals);
  });

  test('a bad task, timeout or cursor is refused before anything starts', async () => {
    const [a] = await created();
    for (const more of [{ workdir: '../up' }, { deadlineMs: 0 }, { deadlineMs: Number.POSITIVE_INFINITY }]) {
      await expect(a.open(more)).rejects.toMatchObject(refused);
    }
    expect(await a.open()).toEqual({ state: 'running' });
    await expect(a.page('c', sh('true', { timeoutMs: Number.NaN }))).rejects.toMatchObject(refused);
    await expect(a.page('c', sh('true'), 'junk')).rejects.toMatchObject(refused);
    expect(await a.page('c', undefined, null, Number.NaN)).toMatchObject({ state: 'not-started' });
  });
}
