import { closeSync, openSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { stripVTControlCharacters } from 'node:util';
import { describe, expect, test } from 'vitest';
import { bin, type User, until, user } from './home.js';

const size = 2 ** 29;

/** Runs a shell line in which `closeout` is the command line, and gives that process's peak memory too. */
async function measured(me: User, line: string) {
  const probe = me.write(
    'probe.mjs',
    `import fs from 'node:fs';
    process.on('exit', () => fs.writeFileSync('peak', /VmHWM:\\s+(\\d+)/.exec(fs.readFileSync('/proc/self/status', 'utf8'))[1]));`,
  );
  const env = { NODE: process.execPath, PROBE: pathToFileURL(probe).href, BIN: bin };
  const script = `closeout() { "$NODE" --import "$PROBE" "$BIN" "$@"; echo $? >code; }; ${line}`;
  const result = await me.launch('sh', ['-c', script], { env }).done;
  return { ...result, code: Number(me.read('code')), peakMb: Number(me.read('peak')) / 1024 };
}

/** Runs a task on a terminal of its own, until the status line has been seen. */
async function onTerminal(me: User, env: NodeJS.ProcessEnv) {
  me.write(
    'task.sh',
    'wait_for() { until [ -e "$1" ]; do sleep 0.05; done; }\necho one; wait_for "$1/a"; printf tw; sleep 0.5; echo o',
  );
  const line = '"$NODE" "$BIN" run --deadline 10m -- sh "$PWD/task.sh" "$PWD"';
  const running = me.launch('script', ['-qec', line, '/dev/null'], {
    env: { ...env, TERM: 'xterm', NODE: process.execPath, BIN: bin },
  });
  await until(() => /one.*running · \d+ min.* left/s.test(running.seen.stdout));
  me.write('a', '');
  return (await running.done).stdout;
}

describe.concurrent('output', () => {
  test('512 MB of output reaches a slow reader whole, in under 200 MB', async (t) => {
    const line = `closeout run --quiet -- head -c ${size} /dev/zero | (sleep 2; wc -c)`;
    const { code, stdout, peakMb } = await measured(user(t), line);
    expect([code, Number(stdout)]).toEqual([0, size]);
    expect(peakMb).toBeLessThan(200);
  });

  test('a 512 MB artifact is saved and copied out in under 200 MB', async (t) => {
    const me = user(t);
    const line = `closeout run --artifact big --max-artifact-bytes 1GB --out out -- truncate -s ${size} big`;
    const { code, peakMb } = await measured(me, line);
    expect([code, statSync(join(me.cwd, 'out/big')).size]).toEqual([0, size]);
    expect(peakMb).toBeLessThan(200);
  });

  test('a reader that leaves early stops neither the task nor the cleanup', async (t) => {
    const me = user(t);
    const { code, stdout } = await measured(me, 'closeout run -- seq 500000 2>&1 | head -n 3');
    expect([code, stdout.split('\n')[2], me.leftovers()]).toEqual([0, '1', []]);
  });

  test('a reader that has stopped reading does not hold up a cancellation', async (t) => {
    const me = user(t);
    const running = me.start(['run', '--id', 'a', '--', 'sh', '-c', `seq 1000000; ${me.waitingTask[2]}`, me.cwd]);
    running.child.stdout?.pause();
    await until(() => me.has('starts'));
    expect(await me.json('cancel', 'a')).toMatchObject({ code: 0, value: { cleanup: { status: 'verified' } } });
    running.child.stdout?.resume();
    expect((await running.done).code).toBe(130);
  });

  test('output that cannot be written is a failure', async (t) => {
    const full = openSync('/dev/full', 'w');
    const { code, stderr } = await user(t).start(['list', '--json'], { stdio: ['ignore', full, 'pipe'] }).done;
    closeSync(full);
    expect([code, stderr]).toEqual([1, expect.stringContaining('Cannot write the output')]);
  });

  test('a terminal shows the phase and the time left, and ends with the task’s output unharmed', async (t) => {
    const raw = await onTerminal(user(t), {});
    // What stays on a line is what follows its last erasure.
    const lines = raw.split('\r\n').map((line) => stripVTControlCharacters(line.split('\r\x1b[K').at(-1) ?? ''));
    expect(lines.slice(2, 6)).toEqual(['one', 'two', '', expect.stringMatching(/^run \w+ {2}complete$/)]);
    expect(raw).toContain('\x1b[32m✓');
  });

  test('NO_COLOR turns colour off on a terminal', async (t) => {
    const raw = await onTerminal(user(t), { NO_COLOR: '1' });
    expect(raw).toContain('✓ host');
    expect(raw.replaceAll('\x1b[K', '')).not.toContain('\x1b');
  });
});
