import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, type TestContext, test } from 'vitest';
import { localHost } from '../../backends/local/index.js';
import { resourceName } from '../../controller/requests/plan.js';
import { faultyConfig } from './configs.js';
import { user } from './home.js';

function operator(t: TestContext, options?: string) {
  const me = user(t, { CLOSEOUT_CONFIG: 'faulty.mjs' });
  faultyConfig(me, options);
  return me;
}

describe.concurrent('the operator', () => {
  test('a host that cannot be deleted is shown first, stays stuck, and is closed once the provider is back', async (t) => {
    const me = operator(t);
    const fault = me.write('delete-refused', '');
    const { code, stdout } = await me.closeout('run', '--id', 'one', '--temp-key', 'true');
    expect([code, me.read('alerts')]).toEqual([125, 'one']);
    expect(stdout).toMatch(/run one {2}needs reconciliation\n\n {2}✗ host +unconfirmed +still present at .*✓ key/s);
    expect(stdout).toContain('1 delete failed (403 \\u001b[2J no)');
    expect(stdout).toContain('\nNext: closeout cleanup one ');

    await me.closeout('run', '--id', 'two', 'true');
    const group = { cause: 'host delete failed (refused)', runs: 2, runIds: ['two', 'one'] };
    expect(await me.json('list', '--stuck', '--summary')).toMatchObject({ code: 1, value: [group] });
    expect(await me.closeout('cleanup')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('2 runs still open.'),
    });

    rmSync(fault);
    expect(await me.closeout('cleanup')).toMatchObject({ code: 0, stdout: expect.stringContaining('2 runs closed.') });
    expect([await me.json('list', '--stuck'), me.leftovers()]).toMatchObject([{ code: 0, value: [] }, []]);
  });

  test('a write-off closes the run with its reason, and deletes nothing', async (t) => {
    const me = operator(t);
    const fault = me.write('delete-refused', '');
    const { value } = await me.json('run', 'true');
    rmSync(fault);
    const { code, stdout } = await me.closeout(
      'cleanup',
      '--write-off',
      value.runId.slice(0, 6),
      '--reason',
      'account closed',
    );
    expect([code, stdout]).toEqual([0, expect.stringMatching(/! host +written-off +account closed/)]);
    expect(existsSync(value.cleanup.resources.host.id)).toBe(true);
  });

  test('a host that is held for its artifacts goes when they are abandoned, and prune spares it until then', async (t) => {
    const me = operator(t);
    me.write('read-refused', '');
    const { stdout } = await me.closeout('run', '--id', 'held', '--artifact', 'a', 'sh', '-c', 'echo said | tee a');
    expect(stdout).toContain('or: closeout cleanup --abandon-artifacts held');
    expect((await me.json('prune', '--older-than', '0s')).value).toEqual({ runs: 0, bytes: 0 });

    const closed = { artifacts: { status: 'missing', abandoned: true }, cleanup: { status: 'verified' } };
    expect(await me.json('cleanup', '--abandon-artifacts', 'held')).toMatchObject({
      code: 0,
      value: { records: [closed] },
    });
    expect((await me.json('prune', '--older-than', '1d')).value).toEqual({ runs: 0, bytes: 0 });
    expect((await me.json('prune', '--older-than', '0s')).value).toEqual({ runs: 1, bytes: 5 });
    expect(await me.closeout('logs', 'held')).toMatchObject({ stdout: '', stderr: expect.stringContaining('pruned') });
  });

  test('an unconfirmed create keeps new runs out until it is resolved, which has to wait for its expiry', async (t) => {
    const me = operator(t);
    const fault = me.write('create-lost', '');
    expect((await me.closeout('run', '--id', 'lost', 'true')).code).toBe(125);
    rmSync(fault);
    const refusal = expect.stringContaining('closeout cleanup --resolve-attempt lost');
    expect(await me.closeout('run', 'true')).toMatchObject({ code: 125, stderr: refusal });
    const early = expect.stringContaining('could still land');
    expect(await me.closeout('cleanup', '--resolve-attempt', 'all')).toMatchObject({ code: 1, stdout: early });

    me.write('later', '');
    const resolved = expect.stringContaining('absent-after-expiry');
    expect(await me.closeout('cleanup', '--resolve-attempt', 'all')).toMatchObject({ code: 0, stdout: resolved });
    expect((await me.closeout('run', 'true')).code).toBe(0);
  });

  test('the sweep removes only this owner’s expired orphans, and a dry run removes none', async (t) => {
    const me = operator(t, "owner: 'me'");
    const host = localHost({ root: me.sandboxes });
    async function orphan(owner: string, run: string, expiresAt: number) {
      const labels = { owner, run, expiry: String(Math.round(expiresAt / 1000)) };
      const intent = { name: resourceName(labels, 'host'), labels, idempotencyKey: run, expiresAt, dependencies: {} };
      return (await host.create(intent, { params: {} } as never)).id;
    }
    const ids = [
      await orphan('me', 'old', 1000),
      await orphan('me', 'new', Date.now() + 9e6),
      await orphan('you', 'old', 1000),
    ];

    const dry = await me.closeout('cleanup', '--dry-run');
    expect(dry.stdout).toContain(`would-remove    host ${ids[0]}`);
    expect(dry.stdout).toContain(`kept-unexpired  host ${ids[1]}`);
    expect(ids.map(existsSync)).toEqual([true, true, true]);
    expect(await me.closeout('cleanup')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('1 orphan removed, 1 orphan kept.'),
    });
    expect(ids.map(existsSync)).toEqual([false, true, true]);
  });

  test('a provider that hangs in the quick pass does not keep the next run from ending', async (t) => {
    const me = operator(t);
    me.write('delete-hangs', '');
    const first = me.start(['run', '--id', 'left', 'true']);
    await first.said('hanging');
    first.child.kill('SIGKILL');
    await first.done;
    expect(await me.json('run', '--backend', 'local', 'true')).toMatchObject({ code: 0, value: { phase: 'complete' } });
    expect((await me.json('list', '--stuck')).value).toMatchObject([{ runId: 'left' }]);
  });

  test('a local user’s commands call no container engine, unless they ask for its sweep', async (t) => {
    const me = user(t);
    const calls: unknown[] = [];
    const engine = createServer((request, response) => {
      calls.push(request.url);
      response.writeHead(403).end('{"message":"not you"}');
    }).listen(join(me.dir, 'engine.sock'));
    t.onTestFinished(() => void engine.close());
    await once(engine, 'listening');

    for (const args of [['cleanup'], ['run', 'true'], ['cleanup']]) expect((await me.closeout(...args)).code).toBe(0);
    expect(calls).toEqual([]);
    expect(await me.closeout('cleanup', '--backend', 'docker')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('cannot sweep'),
    });
    expect(calls).not.toEqual([]);
  });

  test('a budget holds across processes, and a bill replaces the estimate', async (t) => {
    const me = operator(t);
    // Each run reserves 3.60 for its hour, so two fit.
    const args = ['run', '--json', '--budget', '7.25', '--lifetime', '1h', ...me.waitingTask];
    const runs = Array.from({ length: 4 }, () => me.start(args));
    await Promise.all(
      runs.map(({ seen }) => expect.poll(() => seen.stderr, { timeout: 90_000 }).toMatch(/started|budget/)),
    );
    expect((await me.json('usage')).value.estimated).toEqual({ runs: 2, micros: 7_200_000 });
    me.write('go', '');
    const results = await Promise.all(runs.map(({ done }) => done));
    expect([results.map(({ code }) => code).sort(), me.read('starts')]).toEqual([[0, 0, 125, 125], '\n\n']);

    const { runId } = JSON.parse(results.find(({ code }) => code === 0)?.stdout ?? '');
    expect((await me.json('usage', runId, '--billed', '1.005')).value).toMatchObject({
      status: 'reconciled',
      billedMicros: 1_005_000,
    });
    expect((await me.closeout('usage')).stdout).toMatch(/pending +1 run .*\nreconciled +1 run +1\.005 /);
    expect(await me.closeout('usage', runId, '--billed', '2')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('already'),
    });
  });
});
