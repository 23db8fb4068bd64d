import { workerData } from 'node:worker_threads';
import { invariants } from './invariants.js';
import { fields, type Orders, standings, take } from './second-thread.js';
import { search } from './system/search.js';
import { searchesOf } from './system/searches.js';

// What `SecondThread` runs.

const { deep, maxStates, rows }: Orders = workerData;

for (const [index, { model, space }] of [...searchesOf(undefined, deep).entries()].reverse()) {
  const row = rows[index];
  if (row === undefined || !take(row)) break;
  const onProgress = (states: number): void => void Atomics.store(row, fields.states, states);
  const { states, transitions, exhaustive, violations } = await search(model, space(), {
    invariants,
    maxStates,
    onProgress,
  });
  onProgress(states);
  Atomics.store(row, fields.transitions, transitions);
  Atomics.store(row, fields.standing, exhaustive && violations.length === 0 ? standings.holds : standings.left);
}
