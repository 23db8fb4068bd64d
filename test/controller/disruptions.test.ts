import { expect, test } from 'vitest';
import { ProviderError } from '../../index.js';
import { sleep } from '../../util/clock.js';
import { simulate } from '../../verify/index.js';
import { abandon, request, setUp, withProvider } from './set-up.js';

const password = 'correct-horse-battery';
const logOf = async (controller, runId) => JSON.stringify(await controller.events(runId));

test('a cleanup is not ok if a run that it left to its driver is abandoned before it ends', async () => {
  const { controller, another, clock } = setUp({ latenciesMs: [400], task: { durationMs: 50_000 } });
  const { runId } = await controller.start(request);
  await sleep(clock, 10_000);
  const cleaning = another().cleanup();
  await sleep(clock, 100);
  await controller.close();
  expect(await cleaning).toMatchObject({ ok: false, driven: [], failed: [{ runId }] });
  expect(await another().cleanup()).toMatchObject({ ok: true, records: [{ runId, phase: 'complete' }] });
});

test('a provider that answers nothing when asked for its secrets again has its error text withheld', async () => {
  const context = setUp();
  const keyGiving = (secrets) =>
    withProvider(context.backend, 'key', () => ({
      secrets: async () => secrets,
      delete: () => Promise.reject(new ProviderError('refused', `bad password ${password}`)),
    }));
  const first = context.another({ backend: keyGiving({ env: { PASSWORD: password } }) });
  const runId = await abandon({ ...context, controller: first });
  const later = context.another({ backend: keyGiving(undefined) });
  await later.cleanup();
  expect(await logOf(later, runId)).not.toContain(password);
  expect(await logOf(later, runId)).toContain('its text is withheld');
});

test("the text of a sweep's failure does not reach a run's log through the gate", async () => {
  const { backend, another } = setUp();
  const list = () =>
    Promise.reject(new ProviderError('try-later', `slow down, ${password}`, { retryAfterMs: 3_600_000 }));
  const controller = another({ backend: withProvider(backend, 'key', () => ({ list })) });
  expect((await controller.sweep()).failed).toMatchObject([{ message: `slow down, ${password}` }]);
  const { runId, cleanup } = await controller.run(request);
  expect(cleanup.resources.key.errors).toMatchObject([{ message: expect.stringContaining('not sent') }]);
  expect(await logOf(controller, runId)).not.toContain(password);
});

test("a provider's short pause stays short when the clock is set back", async () => {
  const { another, clock } = setUp({ faults: [{ on: 'key.create', fault: 'rate-limited', ms: 100 }] });
  let behindMs = 0;
  const controller = another({ clock: { after: clock.after, now: () => clock.now() - behindMs } });
  const { done } = await controller.start(request);
  await sleep(clock, 50);
  behindMs = 3_600_000;
  expect(await done).toMatchObject({ phase: 'complete', task: { outcome: 'success' } });
});

test('a cleanup is not ok over a run whose driver has left it, and still waits to hear so from the store', async () => {
  const meanwhile = [
    { do: 'store-outage', atMs: 213, ms: 4000, losesAnswer: true },
    { do: 'shutdown', atMs: 213, by: 2, awayMs: 1_200_000 },
    { do: 'cleanup', atMs: 5065, by: 2 },
  ];
  expect((await simulate({ runs: 2, latenciesMs: [1, 70], controllers: 2, meanwhile })).violations).toEqual([]);
});
