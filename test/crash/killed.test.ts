import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, type TestContext, test } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { createController } from '../../index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { timeline } from '../../views/timeline.js';
import { built, type User, user } from '../cli/home.js';

const moments = Number(process.env.CLOSEOUT_TEST_KILLS ?? 12);
const seed = Number(process.env.CLOSEOUT_TEST_SEED ?? 1);

/** A config whose store notes each event that it has committed, and dies at the boundary that KILL_AT names. */
const dyingStore = `
  import { appendFileSync } from 'node:fs';
  import { sqliteStore } from '${built('stores/sqlite/index.js')}';
  const real = sqliteStore(process.env.CLOSEOUT_HOME + '/closeout.db');
  let boundary = 0;
  const pass = () => ++boundary === Number(process.env.KILL_AT) && process.kill(process.pid, 'SIGKILL');
  async function append(given) {
    if (boundary === 0) console.error('first append');
    pass();
    const result = await real.append(given);
    appendFileSync('committed', given.entries.map(({ hash }) => hash + '\\n').join(''));
    if (given.summary?.open === false) console.error('last append');
    pass();
    return result;
  }
  export default { store: { ...real, append } };`;

function startRun(me: User, killAt = 0) {
  me.write('committed', '');
  me.write('starts', '');
  const flags = ['--config', me.write('dying.mjs', dyingStore), '--in', 'input', '--temp-key', '--artifact', 'a'];
  me.write('input/source', 'made');
  const task = ['sh', '-c', 'echo >>"$0/starts"; sleep 600 & cp source a', me.cwd];
  return me.start(['run', '--id', 'victim', ...flags, ...task], { env: { KILL_AT: String(killAt) } });
}

/** One cleanup, and then all that must hold. It gives the task's outcome. */
async function expectRecovery(me: User) {
  const cleanup = await me.closeout('cleanup');
  expect(cleanup.code, cleanup.stdout + cleanup.stderr).toBe(0);
  expect([me.leftovers(), me.processes()]).toEqual([[], []]);

  const store = sqliteStore(me.db);
  const controller = createController({ backend: localBackend({ root: me.sandboxes }), store });
  const isLogged = (await store.head('victim')) !== null;
  const events = isLogged ? await controller.events('victim') : [];
  const record = isLogged ? await controller.record('victim') : undefined;
  const audit = await controller.audit();
  await store.close();

  const committed = me.read('committed').split('\n').slice(0, -1);
  expect([events.slice(0, committed.length).map(({ hash }) => hash), audit.problems]).toEqual([committed, []]);
  const succeeded = record?.task.outcome === 'success';
  expect(me.read('starts'), timeline(events).join('\n')).toBe(succeeded ? '\n' : '');
  if (record)
    expect([record.cleanup.status, record.artifacts.status]).toEqual(['verified', succeeded ? 'complete' : 'missing']);
  return record?.task.reason ?? record?.task.outcome ?? 'not-logged';
}

describe.concurrent('a controller that is killed', () => {
  test('before or after any commit leaves nothing that one cleanup does not close', async (t) => {
    const outcomes = new Map<number, string>();
    let next = 1;
    async function lane() {
      for (let killAt = next++; ; killAt = next++) {
        const me = user(t);
        const { code, signal } = await startRun(me, killAt).done;
        // A run that gets to its end has passed every boundary.
        if (signal === null) return expect(code).toBe(0);
        outcomes.set(killAt, await expectRecovery(me));
      }
    }
    await Promise.all([lane(), lane(), lane(), lane()]);
    expect([outcomes.get(1), outcomes.get(outcomes.size)]).toEqual(['not-logged', 'success']);
    expect(outcomes.size).toBeGreaterThanOrEqual(10);
  });

  /** How long a run lasts from its first append to its last, on this machine and under its present load. */
  async function measure(t: TestContext) {
    const running = startRun(user(t));
    await running.said('first append');
    const from = performance.now();
    await running.said('last append');
    const spanMs = performance.now() - from;
    await running.done;
    return spanMs;
  }

  test('at any moment in between does so too', { timeout: moments * 30_000 }, async (t) => {
    let spanMs = await measure(t);
    let midRun = 0;
    // A kill before the first commit or after the last proves nothing, so up to two more are tried in its place.
    const shares = fc.sample(fc.noBias(fc.nat(999)), { seed, numRuns: 3 * moments });
    async function lane() {
      while (midRun < moments && shares.length > 0) {
        const me = user(t);
        const afterMs = (spanMs * shares.pop()) / 1000;
        const running = startRun(me);
        await running.said('first append');
        await sleep(afterMs);
        running.child.kill('SIGKILL');
        const { signal } = await running.done;
        const store = sqliteStore(me.db);
        const head = await store.head('victim').finally(() => store.close());
        if (signal === 'SIGKILL' && head?.summary.open) midRun++;
        // The load has fallen since the run was measured.
        else if (head !== null) spanMs = afterMs;
        const outcome = await expectRecovery(me);
        if (process.env.CLOSEOUT_TEST_KILLS) console.log(`${head?.summary.open ? 'mid-run' : 'missed'}: ${outcome}`);
      }
    }
    await Promise.all([lane(), lane(), lane()]);
    expect(midRun, 'kills that landed while the run was open').toBeGreaterThanOrEqual(moments);
  });
});
