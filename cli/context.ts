import type { Backend } from '../backends/backend.js';
import { localBackend } from '../backends/local/index.js';
import { type Controller, createController } from '../controller/controller.js';
import type { ControllerOptions } from '../controller/options.js';
import type { Store } from '../stores/store.js';
import { backendCalled } from './choose-backend.js';
import { type Config, loadConfig } from './config.js';
import { badUsage } from './failures.js';
import type { CommonFlags } from './flags/run.js';
import { isUnmade, namedStore, openStore, storePlace } from './open-store.js';
import { atMost } from './signals.js';
import { warn } from './streams.js';

/** How long calls in flight and alert hooks may keep a command that has done its work. */
const closeMs = 10_000;

/** The store and the config that a command's flags name, and the controllers that it makes from them. */
export class CliContext {
  readonly config: Config;
  readonly store: Store;
  /** The store's file is not there yet, so it has no history. */
  readonly isNew: boolean;
  /** It has the local backend and the configured ones, and never reaches an engine that they do not name. */
  readonly general: Controller;
  readonly #backends: readonly Backend[];
  readonly #controllers: Controller[] = [];
  readonly #engines = new Map<string, Promise<Controller>>();

  constructor(config: Config, store: Store, isNew = false) {
    this.config = config;
    this.store = store;
    this.isNew = isNew;
    const local = config.backends.find(({ name }) => name === 'local') ?? localBackend();
    this.#backends = [local, ...config.backends];
    this.general = this.controller(local);
  }

  /** One more controller, which has this backend too, as its default. */
  controller(backend: Backend, more: Partial<ControllerOptions> = {}): Controller {
    const { store, config } = this;
    const controller = createController({ ...config.options, store, backend, backends: this.#backends, ...more });
    this.#controllers.push(controller);
    return controller;
  }

  /** Whether runs of this backend need a controller from `engine`. A config's own `docker` is a backend like any. */
  isEngine(backendName: string | undefined): boolean {
    return backendName === 'docker' && !this.#backends.some(({ name }) => name === 'docker');
  }

  /** The controller that has only the Docker backend, at this address. */
  engine(address: string): Promise<Controller> {
    const controller =
      this.#engines.get(address) ??
      backendCalled(this.config, 'docker', address).then((backend) => this.controller(backend, { backends: [] }));
    this.#engines.set(address, controller);
    return controller;
  }

  /** The controller that can drive a run. A container's engine is the one in the log, whatever DOCKER_HOST is now. */
  async controllerOf(runId: string): Promise<Controller> {
    const { backend, cleanup } = await this.general.record(runId);
    return this.isEngine(backend) ? this.engine(cleanup.resources.host.scope) : this.general;
  }

  /** Whatever is still under way stays in the log, for the next command. */
  async close(patienceMs = closeMs): Promise<void> {
    await atMost(patienceMs, Promise.all(this.#controllers.map((controller) => controller.close())));
    await this.store.close();
  }
}

async function open(flags: CommonFlags, creates: boolean): Promise<CliContext> {
  const config = await loadConfig(flags);
  if (config.options.store && namedStore(flags) === undefined) {
    if (flags.blobs) throw badUsage("--blobs cannot change the config's own store. Add --store.");
    return new CliContext(config, config.options.store);
  }
  const place = storePlace(flags);
  if (!isUnmade(place)) return new CliContext(config, await openStore(flags));
  if (creates) return new CliContext(config, await openStore(flags), true);
  if (namedStore(flags) !== undefined) warn(`There is no store at ${place} yet.`);
  return new CliContext(config, (await import('../stores/memory/index.js')).memoryStore(), true);
}

type Work<Given> = (given: Given) => Promise<number>;

/** For a command that may start a history. */
export async function inContext(flags: CommonFlags, work: Work<CliContext>, patienceMs?: number): Promise<number> {
  const context = await open(flags, true);
  return work(context).finally(() => context.close(patienceMs));
}

/** For a command that works on the runs that there are. Where there is no store, it makes none. */
export async function inHistory(flags: CommonFlags, work: Work<CliContext>): Promise<number> {
  const context = await open(flags, false);
  return work(context).finally(() => context.close());
}

/** For a command that calls no provider. */
export function withController(flags: CommonFlags, work: Work<Controller>): Promise<number> {
  return inHistory(flags, (context) => work(context.general));
}
