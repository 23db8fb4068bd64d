import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, type TestContext, test } from 'vitest';
import { bin, built, until, user } from '../../cli/home.js';

/** Fills the disk, says so, and takes every block that comes free until the file `go` exists. Then it exits with 3. */
const greedy = `
  $| = 1; open BIG, '>big'; 1 while syswrite BIG, 'x' x 4096;
  open FULL, ">$ARGV[0]/full";
  while (-d $ARGV[0] && !-e "$ARGV[0]/go") { syswrite BIG, 'x' x 4096 for 1 .. 100 }
  exit 3`;

/** A user whose state folder is a file system of 16 MiB, in a mount namespace of its own. Mounting needs root. */
async function userWithSmallDisk(t: TestContext) {
  const me = user(t);
  mkdirSync(me.home);
  const mount = 'mount -t tmpfs -o size=16m small "$0" && echo mounted && exec cat';
  const holder = me.launch('unshare', ['--mount', 'sh', '-c', mount, me.home]);
  await Promise.race([holder.said('mounted'), holder.done.then(({ stderr }) => Promise.reject(new Error(stderr)))]);
  const enter = ['--mount', `--target=${holder.child.pid}`, `--wdns=${me.cwd}`, process.execPath];
  const node = (...args: string[]) => me.launch('nsenter', [...enter, ...args]);
  const start = (...args: string[]) => node(bin, ...args);
  /** A path in the state folder, as seen from outside the namespace. */
  const inside = (path: string) => join(`/proc/${holder.child.pid}/root`, me.home, path);
  const left = () => readdirSync(inside('sandboxes'));
  const sandbox = () => left().find((name) => !name.includes('.')) ?? 'none';
  const closeout = (...args: string[]) => start(...args).done;

  async function startGreedy(...flags: string[]) {
    const run = start('run', '--id', 'big', ...flags, '--', 'perl', '-e', greedy, me.cwd);
    await until(() => me.has('full'));
    expect(statfsSync(inside('.')).bavail).toBe(0);
    return run;
  }

  return {
    ...me,
    node,
    start,
    closeout,
    inside,
    left,
    startGreedy,
    sandbox: () => join(me.sandboxes, sandbox()),
    record: async () => JSON.parse((await closeout('show', '--json', 'big')).stdout),
    async abandonGreedy() {
      const run = await startGreedy();
      run.child.kill('SIGKILL');
      await run.done;
    },
    /** Gives the room of these files to the sandbox. */
    lose(...names: string[]) {
      for (const name of names) rmSync(inside(name));
      const more = () => appendFileSync(inside(`sandboxes/${sandbox()}/work/more`), Buffer.alloc(2 ** 24));
      expect(more).toThrow('ENOSPC');
    },
  };
}

const exit3 = { task: { outcome: 'failure', reason: 'exit-code', exitCode: 3 }, cleanup: { status: 'verified' } };

describe('a task fills the disk that the log is on', () => {
  test('its own controller keeps its outcome, output and a small artifact, and the reserve comes back', async (t) => {
    const me = await userWithSmallDisk(t);
    // Output that reaches the supervisor once the disk is full can be lost, so the task waits until it has been seen.
    const script =
      'echo saved >result; echo said; until [ -e "$0" ]; do sleep 0.05; done; cat /dev/zero >big 2>&-; exit 3';
    for (const id of ['first', 'big']) {
      const task = ['sh', '-c', script, join(me.cwd, `${id}-seen`)];
      const started = me.start('run', '--id', id, '--artifact', 'result', '--out', id, '--', ...task);
      await until(() => started.seen.stdout.includes('said'));
      me.write(`${id}-seen`, '');
      const run = await started.done;
      expect([run.code, me.read(`${id}/result`), me.left()]).toEqual([3, 'saved\n', []]);
      expect(statSync(me.inside('closeout.db.reserve')).size).toBe(512 * 1024);
    }
    expect(await me.record()).toMatchObject(exit3);
    expect((await me.closeout('logs', 'big')).stdout).toBe('said\n');
  });

  test('its own controller can be told to cancel it while it takes every free block', async (t) => {
    const me = await userWithSmallDisk(t);
    await me.closeout('run', 'true');
    const run = await me.startGreedy();
    expect((await me.closeout('cancel', 'big')).code).toBe(0);
    expect([(await run.done).code, me.left(), me.processes()]).toEqual([130, [], []]);
  });

  test.for([
    ['as it was left', []],
    ["with no room for the log's index", ['closeout.db-shm', 'closeout.db.reserve']],
  ] as const)(
    'a later cleanup of a store %s names the sandbox, waits for the task and removes it',
    async ([, lost], t) => {
      const me = await userWithSmallDisk(t);
      await me.abandonGreedy();
      me.lose(...lost);
      const sandbox = me.sandbox();
      expect((await me.closeout('list')).stdout).toContain('big');
      const cleanup = me.start('cleanup');
      await Promise.race([cleanup.said('still running'), cleanup.done]);
      me.write('go', '');
      const stderr = expect.stringContaining(`The disk is full, and has the sandbox ${sandbox} on it`);
      expect([await cleanup.done, me.left()]).toMatchObject([{ code: 0, stderr }, []]);
      expect([await me.record(), (await me.closeout('audit')).code]).toMatchObject([exit3, 0]);
    },
  );

  test('a store that was closed with a run open takes hundreds of commits, and unlocks once there is room', async (t) => {
    const me = await userWithSmallDisk(t);
    const run = me.start('run', '--id', 'big', '--', ...me.waitingTask);
    await run.said('started');
    run.child.kill('SIGKILL');
    await run.done;
    await me.closeout('list');
    me.lose('closeout.db-shm', 'closeout.db.reserve');
    const writer = me.node(
      me.write(
        'writer.mjs',
        `import { execFileSync } from 'node:child_process';
        import { rmSync } from 'node:fs';
        import { sqliteStore } from '${built('stores/sqlite/index.js')}';
        const store = sqliteStore(${JSON.stringify(me.db)});
        for (let seq = 1; seq <= 500; seq++) {
          const entries = [{ seq, body: 'x'.repeat(400), hash: '' }];
          await store.append({ stream: '$many', entries, summary: null, lease: null });
        }
        rmSync(${JSON.stringify(join(me.sandbox(), 'work/more'))});
        console.log((await store.read('$many')).length);
        execFileSync(process.execPath, [${JSON.stringify(bin)}, 'cancel', 'big']);`,
      ),
    );
    expect([await writer.done, me.left()]).toMatchObject([{ code: 0, stdout: '500\n' }, []]);
  });

  test('with the log gone from the disk too, the reserve’s file makes room for a new one', async (t) => {
    const me = await userWithSmallDisk(t);
    await me.abandonGreedy();
    me.write('go', '');
    await until(() => me.processes().length === 0);
    await me.closeout('list');
    me.lose('closeout.db-wal', 'closeout.db-shm');
    expect([(await me.closeout('cleanup')).code, me.left(), await me.record()]).toMatchObject([0, [], exit3]);
  });

  test('a required artifact that does not fit holds its host until it is given up', async (t) => {
    const me = await userWithSmallDisk(t);
    const run = await me.closeout(
      'run',
      '--id',
      'big',
      '--artifact',
      'big',
      '--',
      'sh',
      '-c',
      'cat /dev/zero >big; true',
    );
    expect(run.code).toBe(125);
    for (const words of [me.sandbox(), 'no space left', '--abandon-artifacts big']) expect(run.stdout).toContain(words);
    expect([(await me.closeout('cleanup', '--abandon-artifacts', 'big')).code, me.left()]).toEqual([0, []]);
  });

  test('when nothing can be written, nothing is deleted, and the error names the cause and the sandbox', async (t) => {
    const me = await userWithSmallDisk(t);
    await me.abandonGreedy();
    me.write('go', '');
    await until(() => me.processes().length === 0);
    await me.closeout('list');
    me.lose('closeout.db-wal', 'closeout.db-shm', 'closeout.db.reserve');
    const sandbox = me.sandbox();
    for (const [naming, ...command] of [
      [`The run's host is ${sandbox}`, 'cleanup'],
      [sandbox, 'cancel', 'big'],
    ]) {
      const { code, stdout, stderr } = await me.closeout(...command);
      expect(code).toBe(1);
      for (const words of ['Its disk is full', naming, 'delete large files']) expect(stdout + stderr).toContain(words);
    }
    const big = me.inside(join(sandbox.slice(me.home.length), 'work/big'));
    expect(existsSync(big)).toBe(true);
    rmSync(big);
    expect([(await me.closeout('cleanup')).code, me.left(), await me.record()]).toMatchObject([0, [], exit3]);
  });
});
