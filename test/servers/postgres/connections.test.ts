import { chownSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { queuedStore } from '../../../stores/postgres/queued.js';
import { until, user } from '../../cli/home.js';
import { selfSigned } from '../../net/certificate.js';
import { startPgbouncer } from './pgbouncer.js';
import { sql, startPostgres } from './server.js';

const postgres = await startPostgres();
afterAll(postgres.stop);

/** What the store and its queue each make of a URL: `connected`, or the error's message. */
async function connecting(url: string): Promise<string[]> {
  const store = queuedStore(url, { blobs: memoryBlobs() });
  const calls = [store.owner(), store.supervise()].map((call) =>
    call.then(
      () => 'connected',
      ({ message }) => message,
    ),
  );
  return Promise.all(calls).finally(() => store.close());
}
const both = (words: RegExp) => [expect.stringMatching(words), expect.stringMatching(words)];

test('through PgBouncer in session mode, a run is queued and a worker drives it', async (t) => {
  const direct = await postgres.createDatabase();
  const me = user(t, { CLOSEOUT_STORE: await startPgbouncer(direct) });
  expect(await me.closeout('run', '--enqueue', '--id', 'job', ...me.waitingTask)).toMatchObject({ code: 0 });
  // The trigger shows the settings of the connection that claims the job.
  await sql(
    direct,
    `CREATE TABLE public.seen (stall text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO public.seen VALUES (current_setting('idle_in_transaction_session_timeout')); RETURN NULL; END $$;
    CREATE TRIGGER note AFTER UPDATE ON closeout_queue.job FOR EACH ROW EXECUTE FUNCTION note()`,
  );
  const worker = me.start(['worker', '--grace', '2m']);
  await until(() => me.has('starts'));
  me.write('go', '');
  worker.child.kill('SIGTERM');
  expect([(await worker.done).code, (await me.json('show', 'job')).value.phase]).toEqual([0, 'complete']);
  expect(await sql(direct, 'SELECT DISTINCT stall FROM public.seen')).toEqual([{ stall: '5s' }]);
});

test('sslmode=prefer on a server with no TLS says that there is no fallback', async () => {
  expect(await connecting(`${postgres.url}?sslmode=prefer`)).toEqual(both(/has no TLS.*sslmode=disable/));
});

describe('a server that takes only TLS, with a self-signed certificate for localhost', () => {
  let certificate = '';
  test.beforeAll(async () => {
    const [{ data_directory: data }] = await sql(postgres.url, 'SHOW data_directory');
    const { key, cert } = selfSigned('localhost');
    await sql(postgres.url, 'ALTER SYSTEM SET ssl = on');
    const rules = 'hostnossl postgres all all password\nhostssl all all all password\n';
    for (const [name, text] of Object.entries({ 'server.key': key, 'server.crt': cert, 'pg_hba.conf': rules })) {
      writeFileSync(join(data, name), text, { mode: 0o600 });
      chownSync(join(data, name), statSync(data).uid, statSync(data).gid);
    }
    certificate = encodeURIComponent(join(data, 'server.crt'));
    await postgres.restart();
  });

  test.each([
    ['127.0.0.1', 'sslmode=require', /self.signed.* TLS .*sslrootcert=FILE.*sslmode=no-verify/],
    ['127.0.0.1', 'sslmode=no-verify', /^connected$/],
    ['127.0.0.1', 'sslmode=require&uselibpqcompat=true', /^connected$/],
    ['localhost', 'sslmode=require&sslrootcert=FILE', /^connected$/],
    ['127.0.0.1', 'sslmode=verify-ca&sslrootcert=FILE', /by a name that the certificate has.*uselibpqcompat=true/],
    ['127.0.0.1', 'sslmode=verify-ca&sslrootcert=FILE&uselibpqcompat=true', /^connected$/],
    ['127.0.0.1', 'sslmode=verify-full&sslrootcert=system', /must each name a TLS file/],
    ['127.0.0.1', '', /only TLS connections.*add sslmode/],
  ])('at %s, "%s" gives %s', async (host, query, outcome) => {
    const url = (await postgres.createDatabase()).replace('127.0.0.1', host);
    expect(await connecting(`${url}?${query.replace('FILE', certificate)}`)).toEqual(both(outcome));
  });
});
