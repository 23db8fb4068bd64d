import { existsSync, rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { afterAll, describe, expect, test } from 'vitest';
import { until, user } from '../../cli/home.js';
import { startSeaweed } from './seaweed.js';
import { startPostgres } from './server.js';

const [postgres, seaweed] = await Promise.all([startPostgres(), startSeaweed()]);
afterAll(() => Promise.all([postgres.stop(), seaweed.stop()]));
const { endpoint, bucket, credentials } = seaweed.options;
const s3 = {
  AWS_ENDPOINT_URL: endpoint,
  AWS_ACCESS_KEY_ID: credentials.accessKeyId,
  AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
};
const making = ['--artifact', 'a', 'sh', '-c', 'echo made | tee a'];

describe.concurrent('the command line on PostgreSQL', () => {
  test('a run is kept in the database and a bucket, and read back from there', async (t) => {
    const me = user(t, {
      ...s3,
      CLOSEOUT_STORE: await postgres.createDatabase(),
      CLOSEOUT_BLOBS: `s3://${bucket}/cli`,
    });
    const { code, value: record } = await me.json('run', '--id', 'first', ...making);
    rmSync(me.home, { recursive: true });
    const [list, logs, audit] = await Promise.all([
      me.json('list'),
      me.closeout('logs', 'fir'),
      me.json('audit'),
      me.closeout('artifacts', 'fir', '--out', 'out'),
    ]);
    expect([code, list.value, logs.stdout, audit.value.ok, me.read('out/a')]).toEqual([
      0,
      [record],
      'made\n',
      true,
      'made\n',
    ]);
    expect(existsSync(me.home)).toBe(false);
  });

  test('move takes a history and its bytes over, and a second time adds nothing', async (t) => {
    const me = user(t, s3);
    const [url, blobs] = [await postgres.createDatabase(), `s3://${bucket}/moved`];
    const { value: record } = await me.json('run', '--id', 'old', ...making);
    expect((await me.json('move', '--to', url, '--to-blobs', blobs)).value.streams).toBe(1);
    expect((await me.json('move', '--to', url, '--to-blobs', blobs)).value.streams).toBe(0);
    rmSync(me.home, { recursive: true });
    expect((await me.json('show', 'old', '--store', url)).value).toEqual(record);
    expect((await me.closeout('--store', url, '--blobs', blobs, 'logs', 'old')).stdout).toBe('made\n');
  });

  test('a worker drives queued runs, and on SIGTERM finishes the one that it has and takes no more', async (t) => {
    const me = user(t, { CLOSEOUT_STORE: await postgres.createDatabase() });
    const queued = await me.closeout('run', '--enqueue', '--artifact', 'result', ...me.waitingTask);
    const runId = queued.stdout.trim();
    expect([queued.code, (await me.json('show', runId)).value.phase]).toEqual([0, 'planned']);

    const worker = me.start(['worker', '--concurrency', '2', '--grace', '2m']);
    await until(() => me.has('starts'));
    worker.child.kill('SIGTERM');
    await worker.said('draining');
    await me.closeout('run', '--enqueue', '--id', 'later', 'true');
    me.write('go', '');
    expect((await worker.done).code).toBe(0);
    // A cleanup must not run the task here in the worker's place.
    const answers = await Promise.all(
      [['cleanup', 'later'], ['show', 'later'], ['list']].map((args) => me.closeout(...args)),
    );
    for (const { code, stdout, stderr } of answers)
      expect([code, stdout + stderr]).toEqual([0, expect.stringContaining('waits for a worker')]);
    expect((await me.json('list')).value).toMatchObject([
      { runId: 'later', phase: 'planned' },
      { runId, phase: 'complete' },
    ]);
    expect(me.leftovers()).toEqual([]);
  });

  test('a producer with only the store enqueues its input as it is, for a worker with another state folder', async (t) => {
    const shared = { ...s3, CLOSEOUT_STORE: await postgres.createDatabase(), CLOSEOUT_BLOBS: `s3://${bucket}/pool` };
    const [me, machine] = [user(t, shared), user(t, shared)];
    const enqueue = (id: string, ...args: string[]) => me.start(['run', '--enqueue', '--id', id, ...args]);
    me.write('src/file', 'old\n');
    me.write('src/junk', '');
    const first = enqueue('first', '--in', 'src', '--exclude', 'junk', '--stdin', '--checkpoint', 'always', 'sh');
    first.child.stdin?.end('ls; cat file');
    const answers = await Promise.all([
      first.done,
      enqueue('secret', '--secret', 'NOT_ON_WORKER', 'true').done,
      enqueue('missing', '--in', 'nowhere', 'true').done,
      enqueue('unknown', '--backend', 'gpu', 'true').done,
    ]);
    expect(answers.map(({ code }) => code)).toEqual([0, 0, 2, 0]);
    expect(answers[2].stderr).toContain('nowhere" is not a folder');
    me.write('src/file', 'new\n');

    const worker = machine.start(['worker', '--health', '0']);
    await worker.said('run first ended');
    await enqueue('second', '--from', 'first', 'cat', 'file').done;
    await worker.said('run second ended');
    const [one, two, refused] = await Promise.all([
      me.closeout('logs', 'first'),
      me.closeout('logs', 'second'),
      me.closeout('show', 'secret'),
    ]);
    expect([one.stdout, two.stdout]).toEqual(['file\nold\n', 'old\n']);
    expect(refused.stdout).toContain('NOT_ON_WORKER is not set');

    const lines = worker.seen.stderr
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    expect(lines.filter(({ runId }) => runId === 'first')).toMatchObject([
      { level: 'info', event: 'run.begun', backend: 'local', machine: hostname() },
      { level: 'info', event: 'run.ended', outcome: 'success', cleanup: 'verified' },
    ]);
    const { health } = lines.find(({ event }) => event === 'worker.started');
    expect(health).toContain('//127.0.0.1:');
    await until(async () => (await fetch(health)).ok);
    expect([me.leftovers(), machine.leftovers()]).toEqual([[], []]);
  });

  test('a bucket that refuses the key is found before anything is made', async (t) => {
    const me = user(t, { ...s3, AWS_SECRET_ACCESS_KEY: 'wrong', CLOSEOUT_BLOBS: `s3://${bucket}` });
    const { code, stderr } = await me.closeout('run', ...making);
    expect([code, stderr]).toEqual([125, expect.stringContaining('SignatureDoesNotMatch')]);
    expect([(await me.json('list')).value, me.leftovers()]).toEqual([[], []]);
  });

  test('a wrong password gives a clear error that does not repeat it, and runs nothing', async (t) => {
    const me = user(t, { CLOSEOUT_STORE: postgres.url.replace(/:[\w-]+@/, ':hunter2@') });
    const { code, stderr } = await me.closeout('run', ...me.waitingTask);
    expect([code, stderr]).toEqual([125, expect.stringContaining('password authentication failed')]);
    expect([stderr.includes('hunter2'), me.has('starts')]).toEqual([false, false]);
  });
});
