import { expect, test } from 'vitest';
import { earlyWake, nextWake, type Turns } from '../../../controller/worker/schedule.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { job, worldBackend } from './worker-backend.js';
import { World } from './worker-world.js';

const dayMs = 86_400_000;

/** How often a run that never closes is woken in a day. */
async function wakesInADay(goodNews: boolean): Promise<number> {
  const world = new World();
  world.fails = ({ call }) => call === 'delete';
  const store = memoryStore();
  const record = await createController({ store, backend: worldBackend('cloud', world.send, { tries: 1 }) }).run(job);
  const head = await store.head(record.runId);
  if (!head?.summary?.resting) throw new Error('The run should be at rest.');

  let turns: Turns = {};
  let wakes = 0;
  for (let now = Date.now(), end = now + dayMs; now < end && wakes < 10_000; wakes++) {
    const own = nextWake({ ...head, summary: { ...head.summary, dueAt: now + 60_000 } }, record, turns, now, 0);
    const wake = goodNews && own.data.scopes?.includes('cloud') ? earlyWake(own.data) : own;
    turns = wake.data;
    now += wake.afterMs;
  }
  return wakes;
}

test('a run that keeps resting is woken less and less often', async () => {
  expect(await wakesInADay(false)).toSatisfy((wakes: number) => wakes >= 12 && wakes <= 17);
});

test('good news that never helps a run cannot make a loop of its wakes', async () => {
  expect(await wakesInADay(true)).toSatisfy((wakes: number) => wakes > 17 && wakes <= 4 * 17);
});
