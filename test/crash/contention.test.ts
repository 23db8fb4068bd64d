import { join } from 'node:path';
import Database from 'libsql';
import { describe, expect, test } from 'vitest';
import { user } from '../cli/home.js';

describe.concurrent('several processes on one store', () => {
  test('a locked store can be read, and a run on it fails clearly with nothing made', async (t) => {
    const me = user(t);
    await me.closeout('run', 'true');
    const other = new Database(me.db);
    other.exec('BEGIN IMMEDIATE');
    const [run, list] = await Promise.all([me.closeout('run', 'touch', join(me.cwd, 'ran')), me.json('list')]);
    other.exec('ROLLBACK');
    expect([run.code, run.stderr]).toEqual([125, expect.stringContaining('kept it locked')]);
    expect([list.value.length, me.has('ran'), me.leftovers()]).toEqual([1, false, []]);
  });

  test('twenty runs at once share one new state folder', async (t) => {
    const me = user(t);
    const numbers = Array.from({ length: 20 }, (_, at) => String(at));
    const run = (n: string) =>
      me.closeout('run', '--quiet', '--artifact', n, '--out', 'out', 'sh', '-c', `echo ${n} | tee ${n}`);
    expect(await Promise.all(numbers.map(run))).toMatchObject(
      numbers.map((n) => ({ code: 0, stdout: `${n}\n`, stderr: '' })),
    );
    expect(numbers.map((n) => me.read(`out/${n}`).trim())).toEqual(numbers);
    expect([await me.json('audit'), me.leftovers()]).toMatchObject([{ value: { ok: true, streams: 20 } }, []]);
  });
});
