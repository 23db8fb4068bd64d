import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { sleep } from '../../util/clock.js';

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

/** The backend with some of one provider's members replaced. */
export const withProvider = (backend, name, change) => ({
  ...backend,
  providers: { ...backend.providers, [name]: { ...backend.providers[name], ...change(backend.providers[name]) } },
});

/** Starts a run, and closes its controller once the task is under way. */
export async function abandon({ controller, clock }, given = request) {
  const { runId } = await controller.start(given);
  await sleep(clock, 1000);
  await controller.close();
  return runId;
}
