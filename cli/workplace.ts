import type { Backend } from '../backends/backend.js';
import { localBackend } from '../backends/local/index.js';
import { type Controller, createController } from '../controller/controller.js';
import type { ControllerOptions } from '../controller/options.js';
import { messageOf } from '../events/errors.js';
import type { Store } from '../stores/store.js';
import { type Config, loadConfig } from './config.js';
import { badUsage } from './failures.js';
import type { CommonFlags } from './flags/run.js';
import { namedStore, openStore } from './open-store.js';
import { warn } from './streams.js';

/** The store and the config that a command's flags name, and the controllers that it makes from them. */
export class Workplace<Kept extends Store = Store> {
  readonly config: Config;
  readonly store: Kept;
  readonly #controllers: Controller[] = [];

  constructor(config: Config, store: Kept) {
    this.config = config;
    this.store = store;
  }

  configured(name: string): Backend | undefined {
    return this.config.backends.find((backend) => backend.name === name);
  }

  /** Docker's code is loaded only for those who use it. `engine` is an address, and by default DOCKER_HOST. */
  async backend(name: string, engine?: string): Promise<Backend> {
    const backend = this.configured(name);
    if (backend !== undefined) return backend;
    if (name === 'local') return localBackend();
    if (name === 'docker') return (await import('../backends/docker/index.js')).dockerBackend({ dockerHost: engine });
    const known = new Set(['local', 'docker', ...this.config.backends.map((other) => other.name)]);
    throw badUsage(`There is no backend called "${name}", only ${[...known].join(', ')}. Is --config missing?`);
  }

  /** Options for a controller that has the local backend, the configured ones, and `backend` as its default. */
  options(backend?: Backend): ControllerOptions & { readonly store: Kept } {
    const local = this.configured('local') ?? localBackend();
    return {
      onError: (error) => warn(messageOf(error)),
      ...this.config.options,
      store: this.store,
      backend: backend ?? local,
      backends: [local, ...this.config.backends],
    };
  }

  controller(backend?: Backend, more: Partial<ControllerOptions> = {}): Controller {
    const controller = createController({ ...this.options(backend), ...more });
    this.#controllers.push(controller);
    return controller;
  }

  async close(): Promise<void> {
    await Promise.all(this.#controllers.map((controller) => controller.close()));
    await this.store.close();
  }
}

export async function inWorkplace<Result>(
  flags: CommonFlags,
  work: (place: Workplace) => Promise<Result>,
): Promise<Result> {
  const config = await loadConfig(flags);
  const configured = namedStore(flags) === undefined ? config.options.store : undefined;
  if (configured && flags.blobs) throw badUsage("--blobs cannot change the config's own store. Add --store.");
  const place = new Workplace(config, configured ?? (await openStore(flags)));
  return work(place).finally(() => place.close());
}

/** For a command that calls no provider. */
export function withController<Result>(
  flags: CommonFlags,
  work: (controller: Controller) => Promise<Result>,
): Promise<Result> {
  return inWorkplace(flags, (place) => work(place.controller()));
}
