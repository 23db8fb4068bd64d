import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { shellQuote } from '../../util/shell-quote.js';
import { faultyConfig } from './configs.js';
import { bin, type User, user } from './home.js';

/** Runs a line that closeout printed, in a shell and from another folder. */
function typed(me: User, line = '') {
  const program = `closeout() { ${shellQuote(process.execPath)} ${shellQuote(bin)} "$@"; }`;
  return me.launch('sh', ['-c', `${program}\n${line}`], { cwd: me.dir }).done;
}

describe.concurrent('answers for whoever is on call', () => {
  test('show and list say which job a run is and why it failed, and list and usage filter', async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'faulty.mjs' });
    faultyConfig(me);
    const phases = ['--phase', 'build=true', '--phase', 'test=exit 3', '--', 'echo', "it's", 'a;b'];
    await me.closeout(
      'run',
      '--id',
      'red',
      '--tag',
      'team=web',
      '--tag',
      'note=\x1b[2J',
      '--source',
      'abc1',
      ...phases,
    );
    await me.closeout('run', '--id', 'green', '--tag', 'team=web', 'true');
    me.write('create-refused', '');
    await me.closeout('run', '--id', 'denied', 'true');

    const [red, denied, failed, web, usage, before, later] = await Promise.all([
      me.closeout('show', 'red'),
      me.closeout('show', 'denied'),
      me.closeout('list', '--failed'),
      me.json('list', '--tag', 'team=web', '--since', '2020-03-01'),
      me.json('usage', '--by-tag', 'team', '--since', '1h'),
      me.json('usage', '--until', '1h'),
      me.json('list', '--since', '1ms'),
    ]);
    expect(red.stdout).toMatch(
      /build +\d.*s +true\n +test +\d.*s, failed +exit 3\n +task +not run +echo "it's" 'a;b'\n/,
    );
    expect(red.stdout).toMatch(/backend +faulty\n +source +abc1\n +tags +team=web \$'note=\\033\[2J'\n/);
    expect(denied.stdout).toContain('sandbox-unavailable: host create failed: 403 Forbidden\n');
    expect(failed.stdout.split('\n').slice(1, -1)).toEqual([
      expect.stringMatching(/^denied .* faulty +true +host create failed: 403 Forbidden$/),
      expect.stringMatching(/^red .* exit 3 .* build: true → test: exit 3 .* in phase test, abc1, team=web /),
    ]);
    expect([web.value, later.value]).toMatchObject([[{ runId: 'green' }, { runId: 'red' }], []]);
    const micros = web.value[0].usage.committedMicros + web.value[1].usage.committedMicros;
    expect([usage.value.groups, before.value.total.runs]).toMatchObject([
      [
        { value: 'web', total: { runs: 2, micros } },
        { value: null, total: { runs: 1 } },
      ],
      0,
    ]);
  });

  test('logs --follow and wait need only the store, and end as the run does', async (t) => {
    const me = user(t);
    const task = 'echo old; until [ -e "$0/go" ] || [ ! -d "$0" ]; do sleep 0.1; done; echo new; exit 7';
    const running = me.start(['run', '--json', '--config', faultyConfig(me), '--id', 'one', 'sh', '-c', task, me.cwd]);
    await running.said('old');
    const elsewhere = { env: { CLOSEOUT_HOME: join(me.dir, 'other'), CLOSEOUT_STORE: me.db } };
    const waiting = me.start(['wait', 'one', '--json'], elsewhere);
    const following = me.start(['logs', '--follow', 'one'], elsewhere);
    await following.said('old');
    // The follower has all there is once the task has ended, however long the cleanup takes.
    me.write('delete-waits', '');
    me.write('go', '');
    expect(await following.done).toMatchObject({ code: 0, stdout: 'old\nnew\n' });
    expect(waiting.child.exitCode).toBe(null);
    rmSync(join(me.cwd, 'delete-waits'));
    expect(await waiting.done).toMatchObject({ code: 7, stdout: (await running.done).stdout });
  });

  test("wait gives a retry's record, as run does", async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'faulty.mjs' });
    faultyConfig(me);
    me.write('stage-refused-once', '');
    await me.closeout('run', '--id', 'job', '--retry', 'true');
    expect(await me.json('wait', 'job')).toMatchObject({ code: 0, value: { runId: 'job-retry' } });
  });

  test('cancel names a paused driver, wait gives up on a dead one, and the run is headed as cancelled', async (t) => {
    const me = user(t);
    const running = me.start(['run', '--id', 'one', ...me.waitingTask]);
    await running.said('started');
    running.child.kill('SIGKILL');
    await running.done;
    expect(await me.closeout('wait', 'one')).toMatchObject({
      code: 125,
      stderr: 'closeout: Run one has no driver. Run: closeout cleanup one\n',
    });

    const joined = me.start(['cleanup', 'one']);
    await joined.said('waiting for the task');
    // A process that is stopped in the middle of a commit would keep the store's lock too.
    const lock = new Database(me.db);
    lock.exec('PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE');
    joined.child.kill('SIGSTOP');
    lock.exec('ROLLBACK');
    const cancelling = me.start(['cancel', 'one']);
    await cancelling.said(`process ${joined.child.pid}, which is paused. "kill -CONT ${joined.child.pid}"`);
    joined.child.kill('SIGCONT');
    expect(await cancelling.done).toMatchObject({ code: 0, stdout: expect.stringMatching(/^run one {2}cancelled\n/) });
  });

  test('advice works as printed under --store and --config, whatever their paths hold', async (t) => {
    const me = user(t);
    faultyConfig(me);
    const fault = me.write('delete-refused', '');
    const store = ['--store', "it's \x1b[2J\n100%.db"];
    const { stdout } = await me.closeout('run', ...store, '--config', 'faulty.mjs', '--id', 'one', 'true');
    const [shown, listed] = await Promise.all([
      me.json('show', 'one', ...store),
      me.closeout('list', '--stuck', ...store),
    ]);
    const [fromRun, fromList] = [stdout, listed.stdout].map((text) => /^Next: (.*)/m.exec(text)?.[1]);
    expect(stdout + listed.stdout).not.toContain('\x1b');
    expect(fromRun).toBe(`${shown.value.next[0].command}  # try again`);
    expect(shown.value.cleanup.resources.host.detail).toBe('the call was refused');

    expect((await typed(me, fromList)).stdout).toContain('1 run still open');
    rmSync(fault);
    expect([(await typed(me, fromRun)).code, me.leftovers(), existsSync(me.db)]).toEqual([0, [], false]);
  });

  test('logs and artifacts say when the bytes are not where they look', async (t) => {
    const me = user(t);
    await me.closeout('run', '--id', 'loud', '--artifact', 'a', 'sh', '-c', 'echo hi | tee a');
    await me.closeout('run', '--id', 'silent', 'true');
    const [elsewhere, silent] = await Promise.all([
      me.closeout('logs', 'loud', '--blobs', 'other'),
      me.closeout('logs', 'silent', '--follow'),
    ]);
    expect([elsewhere, silent]).toMatchObject([
      { code: 1, stderr: expect.stringContaining(`The output of run loud is not in ${me.cwd}/other.`) },
      { code: 0, stderr: 'closeout: The task of run silent printed nothing.\n' },
    ]);

    await me.closeout('prune', '--older-than', '0s');
    const stderr = `closeout: The files of run loud are not in ${me.db}.blobs. They were pruned, or are kept in another place, which --blobs can name.\n`;
    expect(
      await Promise.all([me.closeout('artifacts', 'loud'), me.closeout('artifacts', 'loud', '--out', 'out')]),
    ).toMatchObject([
      { code: 0, stderr },
      { code: 1, stderr },
    ]);
  });

  test('a config with no closeout beside it gets the one that runs, also in a module that it imports', async (t) => {
    const me = user(t);
    me.write(
      'host.mjs',
      `import { ProviderError } from 'closeout';
      import { localHost } from 'closeout/local';
      export const host = { ...localHost(), create: () => Promise.reject(new ProviderError('refused', 'no')) };`,
    );
    me.write('config.mjs', `import { host } from './host.mjs'; export default { name: 'mine', providers: { host } };`);
    const { value } = await me.json('run', '--config', 'config.mjs', 'true');
    expect(value.cleanup.resources.host.errors).toMatchObject([{ kind: 'refused' }]);
  });
});
