import { expect, onTestFinished, test, vi } from 'vitest';
import { Consumer } from '../../controller/worker/consumer.js';

/** A consumer of one job at a time for each backend. `ends` has a function for each job under way. */
function consume(groups, pollMs) {
  const jobs = groups.map((group, index) => ({ id: `${index}`, key: `${index}`, retryCount: 0, group, data: {} }));
  const seen = { emptyClaims: 0, handled: [], ends: [], settled: [] };
  const queue = {
    async claim(limit, except) {
      const claims = jobs.filter(({ group }) => !except.includes(group)).slice(0, limit);
      for (const claim of claims) jobs.splice(jobs.indexOf(claim), 1);
      if (claims.length === 0) seen.emptyClaims++;
      return claims;
    },
    async touch() {},
    async settle(settlements) {
      seen.settled.push(settlements.length);
    },
  };
  function handle({ group }) {
    seen.handled.push(group);
    return new Promise((resolve) => seen.ends.push(() => resolve(null)));
  }
  const consumer = new Consumer(queue, { concurrency: 1, pollMs, handle, onError: expect.unreachable });
  onTestFinished(() => consumer.stop());
  return { jobs, seen, consumer };
}

const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 2 });

test("a busy worker does not look past its full backend's jobs after each one", async () => {
  const { seen } = consume(Array(10).fill('a'), 600_000);
  await until(() => seen.emptyClaims === 1);
  for (let count = 2; count <= 10; count++) {
    seen.ends.pop()();
    await until(() => seen.handled.length === count);
  }
  expect(seen.emptyClaims).toBe(1);
});

test("a job that arrives behind a busy backend's is still taken before they are done", async () => {
  const { jobs, seen } = consume(Array(5000).fill('a'), 50);
  await until(() => seen.emptyClaims > 0);
  jobs.push({ id: 'late', key: 'late', retryCount: 0, group: 'b', data: {} });
  await until(() => {
    seen.ends.pop()?.();
    return seen.handled.includes('b');
  });
  expect(jobs.length).toBeGreaterThan(0);
});

test('finished jobs with none to follow are removed together, at the latest when the consumer stops', async () => {
  // Time stands still, but each turn of the event loop goes on.
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const { seen, consumer } = consume(Array(3).fill('a'), 600_000);
  for (let count = 0; count < 3; count++) {
    while (seen.ends.length === 0) await new Promise(setImmediate);
    seen.ends.pop()();
  }
  await consumer.idle();
  await consumer.stop();
  expect(seen.settled).toEqual([3]);
});
