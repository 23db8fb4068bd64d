import { expect, onTestFinished, test, vi } from 'vitest';
import { groupCommit } from '../../stores/group-commit.js';
import type { Append, AppendResult } from '../../stores/store.js';
import { append, committed } from './samples.js';

/** A store whose commits take this long by a made-up clock, and the size of each. */
function storeWith(commitMs: number, isRemote: boolean) {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const sizes: number[] = [];
  async function commit(appends: readonly Append[]) {
    for (let turns = 0; turns < 10; turns++) await new Promise(setImmediate);
    vi.advanceTimersByTime(commitMs);
    return appends.map(() => committed as AppendResult);
  }
  return { sizes, ...groupCommit(commit, { isRemote, onCommit: (count) => sizes.push(count) }) };
}

const ids = Array.from({ length: 32 }, (_, index) => `run-${index}`);

test.each([
  ['take turns in two halves on a quick server', 1, true, [32, 16, 16, 16, 16]],
  ['stay together on a slow server', 20, true, [32, 32, 32]],
  ['stay together where a commit blocks the process', 1, false, [32, 32, 32]],
])('runs that append in step %s', async (_, commitMs, isRemote, expected) => {
  const store = storeWith(commitMs, isRemote);
  await Promise.all(
    ids.map(async (id) => {
      for (const seq of [1, 2, 3]) await store.append(append(id, seq));
    }),
  );
  expect(store.sizes).toEqual(expected);
});

test('closing waits for the answers that are held back', async () => {
  const store = storeWith(1, true);
  let answered = 0;
  for (const id of ids) void store.append(append(id)).then(() => answered++);
  await store.close();
  expect(answered).toBe(ids.length);
});
