import { describe, expect, test } from 'vitest';
import { type User, until, user } from '../cli/home.js';

/** Starts a run that waits for the file `go`, and kills its controller once the task has started. */
async function abandon(me: User, flags: string[] = []) {
  const running = me.start(['run', '--id', 'left', '--temp-key', '--artifact', 'result', ...flags, ...me.waitingTask]);
  await until(() => me.has('starts') || running.child.exitCode !== null);
  running.child.kill('SIGKILL');
  await running.done;
}

describe.concurrent('taking over', () => {
  test('cleanup takes a dead process’s run before its lease ends, and waits for the task', async (t) => {
    const me = user(t);
    await abandon(me, ['--config', me.write('c.mjs', 'export default { leaseMs: 3_600_000 }')]);
    expect(await me.json('list', '--stuck')).toMatchObject({ code: 1, value: [{ runId: 'left', phase: 'running' }] });
    expect((await me.closeout('show', 'left')).stdout).toContain('Next: closeout cleanup left');

    const cleanup = me.start(['cleanup', '--json']);
    await cleanup.said('waiting for the task of run left');
    me.write('go', '');
    const { code, stdout } = await cleanup.done;
    expect([code, JSON.parse(stdout).records]).toMatchObject([0, [{ phase: 'complete' }]]);
    expect([me.read('starts'), me.leftovers(), (await me.closeout('logs', 'left')).stdout]).toEqual([
      '\n',
      [],
      'started\n',
    ]);
  });

  test('cleanup never takes a run from a live process, even one that is paused past its lease', async (t) => {
    const me = user(t);
    const running = me.start([
      'run',
      '--id',
      'live',
      '--config',
      me.write('c.mjs', 'export default { leaseMs: 1000 }'),
      ...me.waitingTask,
    ]);
    await running.said('started');
    running.child.kill('SIGSTOP');
    for (const leaseEndsAt = Date.now() + 1500; ; ) {
      const isPast = Date.now() > leaseEndsAt;
      expect(await me.json('cleanup')).toMatchObject({ code: 0, value: { records: [], driven: ['live'] } });
      if (isPast) break;
    }
    running.child.kill('SIGCONT');
    me.write('go', '');
    expect((await running.done).code).toBe(0);
    expect((await me.closeout('events', 'live')).stdout).not.toContain('run.resumed');
  });

  test('the deadline holds while no controller runs', async (t) => {
    const me = user(t);
    await abandon(me, ['--deadline', '4s']);
    expect(me.processes()).not.toEqual([]);
    await until(() => me.processes().length === 0);
    const timedOut = { task: { reason: 'timeout', durationMs: 4000 }, cleanup: { status: 'verified' } };
    expect(await me.json('cleanup')).toMatchObject({ code: 0, value: { records: [timedOut] } });
  });

  test('the next run leaves an abandoned task to run, and closes its run once it has ended', async (t) => {
    const me = user(t);
    await abandon(me);
    expect(await me.closeout('run', 'true')).toMatchObject({ code: 0, stderr: expect.not.stringContaining('closed') });
    expect(me.processes()).not.toEqual([]);

    me.write('go', '');
    await until(() => me.processes().length === 0);
    const next = me.start(['run', 'sleep', '100']);
    await next.said('closed 1 abandoned run');
    next.child.kill('SIGTERM');
    await next.done;
    expect([(await me.json('show', 'left')).value.phase, me.leftovers()]).toEqual(['complete', []]);
  });

  test('cancel stops a task whose controller has died', async (t) => {
    const me = user(t);
    await abandon(me);
    expect(await me.json('cancel', 'left')).toMatchObject({ code: 0, value: { task: { outcome: 'cancelled' } } });
    expect([me.leftovers(), me.processes()]).toEqual([[], []]);
  });
});
