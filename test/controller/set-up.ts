import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';

export const request = { argv: ['task'], input: null, deadlineMs: 60_000, artifacts: ['report.json'] };

/** A controller on the fake backend, and a way to make more on the same store. */
export function setUp(fake = {}, options = {}) {
  const clock = virtualClock();
  const backend = fakeBackend({ clock, ...fake });
  const store = memoryStore();
  const errors = [];
  const another = (more = {}) =>
    createController({ backend, store, clock, onError: (error) => errors.push(error), ...options, ...more });
  return { clock, backend, store, errors, another, controller: another() };
}

export const collect = async (iterable) => {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
};
