import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { type User, user } from './home.js';

/** Writes a report, and gives what a reader sees of it. */
async function reported(me: User, ...args: string[]) {
  expect((await me.closeout('report', '--html', 'page.html', ...args)).code).toBe(0);
  return me
    .read('page.html')
    .replace(/<(style|script)>.*?<\/\1>|<[^>]*>|&#10;/gs, ' ')
    .replace(/\s+/g, ' ');
}

describe.concurrent('closeout report', () => {
  test("has a failed task's masked output only if asked, and offers nothing that was pruned", async (t) => {
    const me = user(t, { TOKEN: 'hunter-secret' });
    const phases = ['one=touch a b', 'two=true', 'three=echo token $TOKEN; exit 3'].map((phase) => `--phase=${phase}`);
    await me.closeout('run', '--id', 'job', '--secret', 'TOKEN', '--artifact', '*', ...phases);

    const text = await reported(me, 'job', '--store', me.db);
    expect(text).toContain(`closeout artifacts job --out job-files --store ${me.db}`);
    expect(text).toMatch(/Phase three \(3 of 3\) failed with exit 3 .*closeout logs job .*2 files saved/);
    expect(text).not.toContain('token ***');
    expect(await reported(me, '--with-output')).toContain('Its output token ***');
    expect(me.read('page.html')).not.toContain('hunter-secret');

    await me.closeout('prune', '--older-than', '1ms');
    const pruned = await reported(me, '--with-output');
    expect(pruned).toContain('Its files are no longer in the store');
    expect(pruned).not.toMatch(/files saved|collected|closeout (logs|artifacts)/);
  });

  test('flags a dead driver and a damaged open run, and says what it left out and when it was written', async (t) => {
    const me = user(t);
    await me.closeout('run', '--id', 'old', 'true');
    const drivers = ['broken', 'left'].map((id) => me.start(['run', '--id', id, ...me.waitingTask]));
    for (const { said } of drivers) await said('started');
    expect(await reported(me, 'left')).toMatch(/Run left … running/);
    for (const { child } of drivers) child.kill('SIGKILL');
    await Promise.all(drivers.map(({ done }) => done));
    new Database(me.db).exec(`DROP TRIGGER events_no_update;
      UPDATE events SET body = replace(body, 'local', 'other') WHERE stream = 'broken'`);

    const before = Date.now();
    const text = await reported(me, '--limit', '0');
    expect(text).toContain('2 runs, 2 open ! 2 stuck 1 older closed run is left out');
    expect(text).toMatch(/broken ✗ damaged .*may still exist.* left ! stuck .*Nothing drives this run/);
    const [, writtenAt] = me.read('page.html').match(/written at <time datetime="(.*?)"/);
    expect(Date.parse(writtenAt)).toBeGreaterThanOrEqual(before);
  });
});
