import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { faultyConfig } from './configs.js';
import { user } from './home.js';

const cancelled = { task: { outcome: 'cancelled' }, cleanup: { status: 'verified' } };

describe.concurrent('cancelling and joining', () => {
  test.for(['SIGINT', 'SIGTERM', 'SIGHUP'] as const)('%s cancels the run and cleans up', async (signal, t) => {
    const me = user(t);
    const running = me.start(['run', '--json', '--temp-key', ...me.waitingTask], { detached: true });
    await running.said('started');
    expect(me.processes()).not.toEqual([]);
    // A terminal signals the whole group.
    process.kill(-Number(running.child.pid), signal);
    const { code, stdout } = await running.done;
    expect([code, JSON.parse(stdout), me.leftovers(), me.processes()]).toMatchObject([130, cancelled, [], []]);
  });

  test('a second Ctrl-C leaves at once, with what is left on record and the command that closes it', async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'faulty.mjs' });
    faultyConfig(me);
    const fault = me.write('delete-hangs', '');
    const running = me.start(['run', '--id', 'left', ...me.waitingTask]);
    await running.said('started');
    running.child.kill('SIGINT');
    await running.said('hanging');
    // Sooner, it would count as the echo of the first.
    await sleep(400);
    running.child.kill('SIGINT');
    const { code, stdout, stderr } = await running.done;
    expect([code, stderr]).toEqual([125, expect.stringContaining('Run: closeout cleanup left')]);
    expect(stdout).toMatch(/host +unconfirmed[^\n]*\n +id .*sandboxes/);

    rmSync(fault);
    expect(await me.json('cleanup', 'left')).toMatchObject({ code: 0, value: { records: [cancelled] } });
    expect(me.leftovers()).toEqual([]);
  });

  test('cancel stops a run that another process drives, and a follower sees the whole log', async (t) => {
    const me = user(t);
    const running = me.start(['run', '--id', 'long-one', ...me.waitingTask]);
    await running.said('started');
    const follower = me.start(['events', 'long', '--follow']);
    await follower.said('task.executeSent');
    expect(await me.json('cancel', 'long')).toMatchObject({ code: 0, value: cancelled });
    expect([(await running.done).code, me.leftovers()]).toEqual([130, []]);
    expect(await follower.done).toMatchObject({ code: 0, stdout: (await me.closeout('events', 'long')).stdout });
  });

  test('the same id joins the same request, and is refused for another', async (t) => {
    const me = user(t);
    const args = ['run', '--json', '--id', 'once', ...me.waitingTask];
    const first = me.start(args);
    await first.said('started');
    const second = me.start(args);
    await second.said('run once on local');
    const other = await me.closeout('run', '--id', 'once', 'true');
    expect([other.code, other.stderr]).toEqual([2, expect.stringContaining('exists with a different request')]);

    me.write('go', '');
    const results = [await first.done, await second.done, await me.closeout(...args)];
    expect(results.map(({ code, stdout }) => [code, stdout])).toEqual(Array(3).fill([0, results[0]?.stdout]));
    expect(me.read('starts')).toBe('\n');
  });
});
