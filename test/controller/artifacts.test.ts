import { mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, expect, test, vi } from 'vitest';
import { request, setUp } from './set-up.js';

const scratch = mkdtempSync(join(tmpdir(), 'closeout-out-'));
afterAll(() => rmSync(scratch, { recursive: true }));
const folder = () => mkdtempSync(join(scratch, 'é '));
const withHost = (backend, change) => ({
  ...backend,
  providers: { ...backend.providers, host: { ...backend.providers.host, ...change } },
});

test('a validator gets the run and its source, and a rejected file never reaches the folder', async () => {
  const validators = {
    bound: async ({ read, source, runId }) =>
      (await text(read())) === `${runId} ${source}` || 'it is for another commit',
  };
  const { controller } = setUp({ task: { files: { good: 'r1 abc', stale: 'r1 old' } } }, { validators });
  const out = folder();
  const artifacts = ['good', 'stale'].map((path) => ({ path, validator: 'bound' }));
  const record = await controller.run({ ...request, id: 'r1', source: 'abc', artifacts }, { out });

  expect(record.artifacts.items).toMatchObject([
    { status: 'collected' },
    { reason: 'rejected', detail: 'bound: it is for another commit' },
  ]);
  expect(readdirSync(out)).toEqual(['good']);
});

test('each file is hashed once on arrival, however many artifacts match it', async () => {
  const counted = [];
  const onOperation = (operation, subject) => counted.push(`${operation} ${subject}`);
  const { controller } = setUp({ task: { files: { 'dist/a.js': 'a', 'dist/b.css': 'b' } } }, { onOperation });
  await controller.run({ ...request, artifacts: ['dist', 'dist/*.js', './dist/a.js'] });
  expect(counted).toEqual(['artifact.hash dist/a.js', 'artifact.hash dist/b.css']);
});

test('one file that cannot be read does not keep the others from being saved', async () => {
  const { backend, another } = setUp({ task: { files: { a: '1', b: '2' } } });
  const { readFile } = backend.providers.host;
  const flaky = withHost(backend, {
    readFile: (id, path, ...rest) => (path === 'a' ? Promise.reject(new Error('EIO')) : readFile(id, path, ...rest)),
  });
  const { artifacts } = await another({ backend: flaky }).run({ ...request, artifacts: ['a', 'b'] });
  expect(artifacts).toMatchObject({ held: true, items: [{ status: 'pending' }, { status: 'collected' }] });
});

test('a full local disk holds the host', async () => {
  const { store, another, backend } = setUp();
  vi.spyOn(store.blobs, 'put').mockRejectedValue(new Error('ENOSPC'));
  const record = await another().run(request);
  expect(record).toMatchObject({ phase: 'needs-reconciliation', artifacts: { held: true } });
  expect(backend.world().alive.host).toBe(1);
});

test('a host that lists a path outside the workspace, or sends more than the limit, is not obeyed', async () => {
  const { backend, another } = setUp({ task: { files: { big: { bytes: 100 } } } });
  const { readFile } = backend.providers.host;
  const lying = withHost(backend, {
    listFiles: async () => ['../escape', 'big'].map((path) => ({ path, plain: true, bytes: 1 })),
    readFile: (id, path, _limit, context) => readFile(id, path, Infinity, context),
  });
  const { artifacts } = await another({ backend: lying }).run({
    ...request,
    artifacts: [{ path: '**', maxBytes: 10 }],
  });
  expect(artifacts.items.map(({ reason }) => reason)).toEqual(['not-a-plain-file', 'too-large']);
});

test('nothing is copied through a symlink in the folder, and then nothing is copied at all', async () => {
  const { controller } = setUp({ task: { files: { a: '1', 'dist/b': '2' } } });
  const { runId } = await controller.run({ ...request, artifacts: ['.'] });
  const [out, elsewhere] = [folder(), folder()];
  symlinkSync(elsewhere, join(out, 'dist'));
  await expect(controller.saveArtifacts(runId, out)).rejects.toThrow(/is in the way/);
  expect([readdirSync(out), readdirSync(elsewhere)]).toEqual([['dist'], []]);
});

const lost = [{ on: 'host.create', fault: 'refused' }];

test('a retry is a new run that points to the first, and its files reach the folder', async () => {
  const { controller, backend } = setUp({ faults: lost });
  const out = join(folder(), 'new');
  const record = await controller.run({ ...request, id: 'r', retry: true }, { out });
  expect(record).toMatchObject({ runId: 'r-retry', attempt: 2, retryOf: 'r', phase: 'complete' });
  expect(await controller.record('r')).toMatchObject({ attempt: 1, task: { reason: 'sandbox-unavailable' } });
  expect(readFileSync(join(out, 'report.json'), 'utf8')).toBe('{}');
  expect(backend.world().alive).toEqual({ key: 0, host: 0, runner: 0 });
});

test.each([
  ['it was not asked for', { faults: lost }, false, 1],
  ['the task itself failed', { task: { exitCode: 1 } }, true, 1],
  ['the report was invalid', { task: { exitCode: null } }, true, 1],
  ['something is not verified gone', { faults: [...lost, { on: 'key.delete', fault: 'refused' }] }, true, 1],
  ['it is the second attempt', { faults: [{ ...lost[0], times: 'always' }] }, true, 2],
])('there is no retry when %s', async (_, fake, retry, attempts) => {
  const { controller, backend } = setUp(fake);
  expect((await controller.run({ ...request, retry })).attempt).toBe(attempts);
  expect(backend.world().created.key).toBe(attempts);
});

test('a run that another controller resumes still gets its retry', async () => {
  const { controller, another } = setUp({ faults: lost });
  expect(await another().resume(await controller.enqueue({ ...request, retry: true }))).toMatchObject({
    attempt: 2,
    phase: 'complete',
  });
});

test('a cancellation during the teardown rules out the retry, also for a later resume', async () => {
  const { controller, another, backend } = setUp({ faults: lost });
  const onEvent = ({ type }) => type === 'resource.deleteSent' && controller.cancel('r');
  const record = await controller.run({ ...request, id: 'r', retry: true }, { onEvent });
  expect(record).toMatchObject({ attempt: 1, task: { cancelledLate: true }, cleanup: { status: 'verified' } });
  expect((await another().resume('r')).attempt).toBe(1);
  expect(backend.world().created.key).toBe(1);
});

test('cancelling a run whose retry is under way cancels the retry', async () => {
  const { controller } = setUp({ faults: lost });
  const onEvent = ({ type }) => type === 'task.executeSent' && controller.cancel('r');
  expect(await controller.run({ ...request, id: 'r', retry: true }, { onEvent })).toMatchObject({
    attempt: 2,
    task: { outcome: 'cancelled' },
  });
});
