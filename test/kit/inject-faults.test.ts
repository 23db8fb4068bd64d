import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { localBackend } from '../../backends/local/index.js';
import { fakeBackend, virtualClock } from '../../fake-backend/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { mismatches } from '../../verify/scenario.js';
import { injectFaults } from '../../verify/testing/index.js';

const folder = new URL('../scenarios/', import.meta.url);
const scenarios = readdirSync(folder)
  .map((name) => ({ name, ...JSON.parse(readFileSync(new URL(name, folder), 'utf8')) }))
  .filter(({ faults, afterwards }) => faults && !afterwards && !faults[0].fault.startsWith('crash'));
const request = { argv: ['task'], input: null, deadlineMs: 120_000, artifacts: ['report.json'] };

test.for(scenarios)(
  'around a healthy provider, the faults of $name give the record that the scenario expects',
  async (scenario) => {
    const clock = virtualClock();
    const abort = new AbortController();
    const healthy = fakeBackend({ clock, providers: scenario.providers });
    const backend = injectFaults(healthy, scenario.faults, { clock, cancel: () => abort.abort() });
    const record = await createController({ backend, store: memoryStore(), clock }).run(request, {
      signal: abort.signal,
    });
    expect(mismatches(scenario.expect.record, record)).toEqual([]);
  },
);

test('around the local backend, lost answers and a corrupt transfer still end with nothing left', async () => {
  const root = mkdtempSync(join(tmpdir(), 'closeout-inject-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const backend = injectFaults(localBackend({ root, tempKey: true }), [
    { on: 'key.create', fault: 'response-lost' },
    { on: 'host.readFile', fault: 'corrupt' },
    { on: 'host.delete', fault: 'request-lost' },
  ]);
  const controller = createController({ backend, store: memoryStore() });
  const { phase, cleanup } = await controller.run({ ...request, argv: ['sh', '-c', 'echo {} > report.json'] });

  expect(phase).toBe('complete');
  expect(backend.calls()).toMatchObject({ 'key.create': 1, 'key.list': 1, 'host.readFile': 2, 'host.delete': 2 });
  expect(Object.values(cleanup.resources).map(({ id }) => existsSync(id))).toEqual([false, false]);
});

test("a session's calls take faults too", async () => {
  const clock = virtualClock();
  const faults = ['execute', 'exec', 'finish'].map((call) => ({ on: `host.${call}`, fault: 'response-lost' }));
  const backend = injectFaults(fakeBackend({ clock }), faults);
  const session = await createController({ backend, clock, store: clock.still(memoryStore()) }).open({ input: null });
  await session.exec(['task']);
  const { outcome, errors } = (await session.finish()).task;
  expect([outcome, errors.map(({ call }) => call)]).toEqual(['success', ['execute', 'exec', 'finish']]);
});

test.each([
  ['crash-before', 0],
  ['crash-after', 1],
])('%s calls the hook with %i created', async (fault, created) => {
  const clock = virtualClock();
  const healthy = fakeBackend({ clock });
  await new Promise((crash) => {
    const { key } = injectFaults(healthy, [{ on: 'key.create', fault }], { crash }).providers;
    key.create({ name: 'k', labels: { owner: 'o', run: 'r', expiry: '1' }, idempotencyKey: 'k' }, {});
  });
  expect(healthy.world().created.key).toBe(created);
});

test.each([
  [{ on: 'disk.create', fault: 'busy' }, /must start with one of/],
  [{ on: 'host.create', fault: 'crash-after' }, /needs the option "crash"/],
])('a fault that could never fire is refused: %j', (fault, message) => {
  expect(() => injectFaults(fakeBackend({ clock: virtualClock() }), [fault])).toThrow(message);
});
