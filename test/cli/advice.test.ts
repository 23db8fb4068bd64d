import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { faultyConfig } from './configs.js';
import { bin, user } from './home.js';

describe.concurrent('what the command line tells a user', () => {
  test('the command that a record names works as printed, for an operator who knows of no config', async (t) => {
    const me = user(t);
    faultyConfig(me);
    const fault = me.write('delete-refused', '');
    const { stderr } = await me.closeout('run', '--config', 'faulty.mjs', '--id', 'one', 'true');
    expect(stderr).toContain('host: delete rejected: 403');
    expect((await me.closeout('list', '--stuck')).stdout).toContain('host delete failed (refused)');
    const dryRun = await me.closeout('cleanup', '--dry-run');
    expect([dryRun.code, dryRun.stdout + dryRun.stderr]).toEqual([
      1,
      expect.stringMatching(/Add --config '.*my project é\/faulty.mjs'/),
    ]);

    rmSync(fault);
    const [{ command }] = (await me.json('show', 'one')).value.next;
    const typed = await me.launch('sh', ['-c', command.replace('closeout', `'${process.execPath}' '${bin}'`)]).done;
    expect([typed.code, me.leftovers()]).toEqual([0, []]);
  });

  test('a run that another instance holds is listed with it, left alone, and can be written off', async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'faulty.mjs', ENGINE: 'engine-b' });
    faultyConfig(me);
    const first = me.start(['run', '--id', 'one', ...me.waitingTask], { env: { ENGINE: 'engine-a' } });
    await first.said('started');
    first.child.kill('SIGKILL');
    await first.done;

    expect((await me.closeout('list', '--stuck')).stdout).toContain('no driver, on engine-a');
    expect((await me.json('list', '--stuck', '--summary')).value).toMatchObject([{ instance: 'engine-a', runs: 1 }]);
    expect(await me.closeout('cleanup')).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/belongs to engine-a, but engine-b answers.*cleanup --write-off one/),
    });
    expect((await me.closeout('cleanup', '--write-off', 'one', '--reason', 'remade')).code).toBe(0);
    expect((await me.closeout('usage', 'one')).stdout).toMatch(/host +\? +it was written off/);
  });

  test("a config's deleteAfter shows in the record and the diagram", async (t) => {
    const me = user(t, { CLOSEOUT_CONFIG: 'faulty.mjs' });
    faultyConfig(me);
    me.write('ordered', '');
    me.write('delete-refused', '');
    expect((await me.closeout('run', '--temp-key', 'true')).stdout).toMatch(/key +present +waits for host until /);
    expect((await me.closeout('diagram', '--region', 'key')).stdout).toContain('key_present --> key_waiting');
  });

  test("an earlier run's file in --out, and an include that matches nothing, are pointed out", async (t) => {
    const me = user(t);
    me.write('results/junit.xml', 'old');
    const { stderr } = await me.closeout(
      'run',
      '--include',
      'node_module',
      '--artifact',
      'junit.xml',
      '--out',
      'results',
      'true',
    );
    expect(stderr).toContain('--include node_module matches nothing');
    expect(stderr).toContain('not from this run, which did not save it: results/junit.xml');
  });
});
