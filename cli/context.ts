import type { Backend } from '../backends/backend.js';
import { localBackend } from '../backends/local/index.js';
import { type Controller, createController } from '../controller/controller.js';
import { findRun, usedScopes } from '../controller/log/history.js';
import { pricedAs } from '../controller/requests/plan.js';
import type { ControllerOptions } from '../controller/runtime/options.js';
import { hostIn, type Plan } from '../events/request.js';
import { planOf } from '../projections/projection.js';
import { decodeChain } from '../stores/codec.js';
import type { Store } from '../stores/store.js';
import { messageOf } from '../util/message-of.js';
import { onDemand } from './choose-backend.js';
import { type Config, loadConfig } from './config.js';
import { badUsage } from './failures.js';
import type { CommonFlags } from './flags/run.js';
import { isMissingFile, namedStore, openStore, storePlace } from './open-store.js';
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
  /** A controller with the local backend and the configured ones. It reaches no engine that they do not name. */
  readonly general: Controller;
  readonly #backends: readonly Backend[];
  readonly #controllers: Controller[] = [];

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

  /**
   * A controller that can drive every run in the log, and sweeps `also` too. It has a built-in remote backend only if a
   * run has used it or it is asked for, so no engine is ever probed for someone who never ran a container.
   */
  async driving({
    also,
    quick = false,
  }: {
    readonly also?: Backend | undefined;
    readonly quick?: boolean;
  } = {}): Promise<Controller> {
    const more: Backend[] = [];
    for (const [name, load] of onDemand) {
      if (this.#backends.some((backend) => backend.name === name)) continue;
      if (also?.name === name) more.push(also);
      else {
        const [scope] = await usedScopes(this.store, name, quick, Date.now());
        if (scope === undefined) continue;
        // A credential may be missing here. The other backends' runs still go on, and this one's are listed as stuck.
        await load(scope).then(
          (backend) => more.push(backend),
          (error: unknown) => quick || warn(`The backend "${name}" is left out, with its runs: ${messageOf(error)}`),
        );
      }
    }
    return more[0] ? this.controller(more[0], { backends: [...this.#backends, ...more] }) : this.general;
  }

  /** A run's plan, from its first two events alone, so a long log costs no more. The id must be exact. */
  async planOf(runId: string): Promise<Plan> {
    const { stream } = await findRun(this.store, runId);
    return planOf(decodeChain(stream, (await this.store.read(stream, 0, 2)).slice(0, 2), { seq: 0, hash: '' }));
  }

  /** A controller that has the run's backend, at the address and the rates that its plan has logged. */
  async reaching(plan: Plan): Promise<Controller> {
    const { backend: name } = plan.request;
    const host = hostIn(plan.inventory);
    const backend =
      this.#backends.find((one) => one.name === name) ?? (host && (await onDemand.get(name)?.(host.scope)));
    return backend ? this.controller(pricedAs(plan, backend)) : this.general;
  }

  /** Closes the controllers and the store. A run that is still under way stays in the log, for the next command. */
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
  if (!isMissingFile(place)) return new CliContext(config, await openStore(flags));
  if (creates) return new CliContext(config, await openStore(flags), true);
  if (namedStore(flags) !== undefined) warn(`There is no store at ${place} yet.`);
  return new CliContext(config, (await import('../stores/memory/index.js')).memoryStore(), true);
}

type Work<Given> = (given: Given) => Promise<number>;

/** Runs a command that may write, and so creates the store if there is none. */
export async function inContext(flags: CommonFlags, work: Work<CliContext>, patienceMs?: number): Promise<number> {
  const context = await open(flags, true);
  return work(context).finally(() => context.close(patienceMs));
}

/** Runs a command that works on existing runs. If there is no store, it gets an empty one in memory. */
export async function inHistory(flags: CommonFlags, work: Work<CliContext>): Promise<number> {
  const context = await open(flags, false);
  return work(context).finally(() => context.close());
}

/** As `inHistory`, for a command that calls no provider and needs only a controller. */
export function withController(flags: CommonFlags, work: Work<Controller>): Promise<number> {
  return inHistory(flags, (context) => work(context.general));
}
