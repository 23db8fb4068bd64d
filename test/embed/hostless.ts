import { onTestFinished } from 'vitest';
import { systemClock } from '../../controller/runtime/system-clock.js';
import { type FakeOptions, fakeBackend } from '../../fake-backend/index.js';
import { type ControllerOptions, createController, type HostlessBackend } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';

/** A fake backend less its host: a database, and a user of it with a one-time secret. Each controller is another process. */
export function hostless(options: Partial<FakeOptions> = {}, more: Partial<ControllerOptions> = {}) {
  const { clock = systemClock } = options;
  const providers = { key: null, runner: null, database: {}, user: { oneTimeSecret: true } };
  const fake = fakeBackend({ clock, latenciesMs: [0], providers, ...options });
  const { host: _, ...rest } = fake.providers;
  const backend = { name: 'databases', providers: rest, dependsOn: { user: ['database'] } } as HostlessBackend<
    'database' | 'user'
  >;
  const store = more.store ?? memoryStore();
  const errors: unknown[] = [];
  function newController() {
    const controller = createController({ onError: (error) => errors.push(error), ...more, backend, store, clock });
    onTestFinished(() => controller.close());
    return controller;
  }
  const alive = () => Object.values(fake.world().alive).reduce((sum, count) => sum + count);
  return { fake, backend, store, errors, alive, newController, controller: newController() };
}
