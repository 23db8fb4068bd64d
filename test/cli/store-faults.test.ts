import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { appendUnknownEvent } from '../format/unknown-event.js';
import { built, type User, user } from './home.js';

const marking = (me: User) => ['touch', join(me.cwd, 'ran')];

describe.concurrent('store faults', () => {
  test('a read-only state folder can be read, and a run on it fails clearly with nothing made', async (t) => {
    const me = user(t);
    await me.closeout('run', '--id', 'old', 'true');
    // Root can write anywhere, and another user may be unable to read the checkout.
    const config = `import '${built('stores/sqlite/index.js')}';
      if (process.getuid() === 0) process.setuid('nobody');
      export default {};`;
    const flags = ['--config', me.write('c.mjs', config)];
    chmodSync(me.dir, 0o755);
    for (const name of readdirSync(me.home)) if (/\.db(-|$)/.test(name)) chmodSync(join(me.home, name), 0o444);
    chmodSync(me.home, 0o555);
    const [run, show] = [await me.closeout('run', ...flags, 'true'), await me.closeout('show', ...flags, 'old')];
    chmodSync(me.home, 0o700);
    expect([run.code, run.stderr, me.leftovers()]).toEqual([125, expect.stringContaining('writable'), []]);
    expect(show).toMatchObject({ code: 0, stdout: expect.stringContaining('run old  complete') });
  });

  test('a store from a newer version is refused untouched', async (t) => {
    const me = user(t);
    await me.closeout('run', 'true');
    new Database(me.db).exec('PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)');
    const before = readFileSync(me.db);
    const stderr = expect.stringContaining('Upgrade');
    expect(await me.closeout('run', ...marking(me))).toMatchObject({ code: 125, stderr });
    expect(await me.closeout('cleanup')).toMatchObject({ code: 1, stderr });
    expect([readFileSync(me.db).equals(before), me.has('ran')]).toEqual([true, false]);
  });

  test('each command says to upgrade for an event of an unknown type, unless its chain is broken', async (t) => {
    const me = user(t);
    await me.closeout('run', '--id', 'odd', 'true');
    const store = sqliteStore(me.db);
    await appendUnknownEvent(store, 'odd').finally(() => store.close());
    const commands = [['show', 'odd'], ['events', 'odd'], ['cleanup', 'odd'], ['audit'], ['list']];
    async function expectEach(words: string) {
      for (const command of commands) {
        const { code, stdout, stderr } = await me.closeout(...command);
        const expected = [command, command[0] === 'list' ? 0 : 1, expect.stringContaining(words)];
        expect([command, code, stdout + stderr]).toEqual(expected);
      }
    }
    await expectEach('Upgrade closeout');
    new Database(me.db).exec("DROP TRIGGER events_no_update; UPDATE events SET body = replace(body, 'tele', 'trans')");
    await expectEach('is damaged');
  });

  test('audit names each run with a changed, removed or reordered event, and they hide no other', async (t) => {
    const me = user(t);
    const damaged = ['changed', 'gap', 'reordered', 'tail'];
    await Promise.all(['good', ...damaged].map((id) => me.closeout('run', '--id', id, 'false')));
    expect(await me.closeout('audit')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('5 hash chains: no differences'),
    });

    new Database(me.db).exec(`
      DROP TRIGGER events_no_update; DROP TRIGGER events_no_delete;
      UPDATE events SET body = replace(body, '"exitCode":1', '"exitCode":0') WHERE stream = 'changed';
      DELETE FROM events WHERE stream = 'gap' AND seq = 4;
      DELETE FROM events WHERE stream = 'tail' AND seq = (SELECT seq FROM heads WHERE stream = 'tail');
      UPDATE events SET seq = -seq WHERE stream = 'reordered' AND seq IN (4, 5);
      UPDATE events SET seq = 9 + seq WHERE seq < 0`);
    const audit = await me.closeout('audit');
    expect([audit.code, audit.stdout.match(/(?<=✗ )\w+/g)?.sort()]).toEqual([1, damaged]);
    const list = await me.json('list');
    expect([list.value.map(({ runId }) => runId), list.stderr.match(/(?<=Run )\w+(?= is left out)/g)?.sort()]).toEqual([
      ['good'],
      damaged,
    ]);
    expect(await me.closeout('show', 'changed')).toMatchObject({ code: 1, stdout: '' });
    expect((await me.closeout('run', 'true')).code).toBe(0);
  });
});
