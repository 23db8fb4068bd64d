import type { Backend } from '../../backends/backend.js';
import { badRequest, CloseoutError } from '../../events/errors.js';
import { anyWorker } from '../../events/placement.js';
import type { Plan } from '../../events/request.js';
import { hostIn } from '../../events/request.js';
import { configFlag } from '../../projections/next-steps.js';
import type { RunRecord } from '../../projections/record.js';
import type { Store } from '../../stores/store.js';
import type { Clock } from '../../util/clock.js';
import type { Call } from '../calls/call.js';
import { ScopeGate } from '../calls/scope-gate.js';
import { absentBackend } from './absent-backend.js';
import { Alerts } from './alerts.js';
import { guarded, safeOnError } from './hooks.js';
import { Leases } from './leases.js';
import type { ControllerOptions, RunCallbacks, SecretSource } from './options.js';
import { checkOptions } from './options.js';
import { systemClock } from './system-clock.js';

/** A driver, as the rest of its controller sees it. */
export interface ActiveDriver {
  /** Resolves once the first commit has made this driver the run's writer, and rejects if it could not. */
  readonly holding: Promise<void>;
  /** The record, once the run is closed, at rest or given up. */
  readonly done: Promise<RunRecord>;
  readonly isLeaving: boolean;
  follow(callbacks: RunCallbacks): void;
  cancel(): void;
  /** Starts nothing new, gives calls in flight this long to answer, and leaves the run to another driver. */
  leave(withinMs: number): void;
}

/** What all the runs of one controller share. */
export class Runtime {
  readonly options: ControllerOptions;
  readonly store: Store;
  readonly clock: Clock;
  readonly backends: ReadonlyMap<string, Backend>;
  readonly secrets: SecretSource;
  readonly onError: (error: unknown) => void;
  readonly leases: Leases;
  readonly alerts: Alerts;
  /** The runs that this controller is driving now. */
  readonly drivers = new Map<string, ActiveDriver>();
  closing = false;
  /** The calls that sessions' handles have out, which a close abandons. */
  readonly sessionCalls = new Set<Call>();
  readonly #gates = new Map<string, ScopeGate>();
  readonly #elsewhere = new Map<string, Backend>();
  #owner: string | undefined;

  constructor(given: ControllerOptions) {
    const isProducer = given?.backend === undefined && given?.backends === undefined;
    const options = isProducer ? { ...given, backend: absentBackend('') } : given;
    checkOptions(options);
    this.options = options;
    this.onError = safeOnError(options.onError);
    this.store = options.store;
    this.clock = options.clock ?? systemClock;
    const backends = isProducer ? [] : [...(options.backends ?? []), options.backend];
    this.backends = new Map(backends.map((backend) => [backend.name, backend]));
    this.secrets = options.secrets ?? ((name) => process.env[name]);
    const { leaseMs = 15_000, yieldExpiredLeases = false } = options;
    this.leases = new Leases(this.store, this.clock, leaseMs, yieldExpiredLeases, this.onError);
    this.alerts = new Alerts(async (alert) => void (await this.guarded(() => options.onAlert?.(alert))));
    this.#owner = options.owner;
  }

  /** Runs a caller's hook. Whatever it throws, the cleanup goes on. */
  guarded<Result>(hook: () => Result): Result | Promise<unknown> | undefined {
    return guarded(hook, this.onError);
  }

  async owner(): Promise<string> {
    this.#owner ??= await this.store.owner();
    return this.#owner;
  }

  /** The backend of this name. With a run's plan, it is the one at the address that the plan has logged. */
  backend(name: string, plan?: Plan): Backend {
    const backend = this.backends.get(name);
    const scope = plan && hostIn(plan.inventory)?.scope;
    if (backend !== undefined) return !scope || scope === anyWorker ? backend : this.backendAt(backend, scope);
    // A run that no worker has placed has no resource, so closing it takes no call.
    if (scope === anyWorker || (plan?.queued && plan.machine === undefined)) return absentBackend(name);
    if (this.backends.size === 0) throw badRequest('This controller has no backend, so it can only enqueue runs.');
    const lack = plan ? 'It needs the --config or the credentials that started the run.' : 'Is --config missing?';
    const advice = plan?.config ? `Add${configFlag(plan)}` : lack;
    const known = [...this.backends.keys()].join(', ');
    throw new CloseoutError('bad-request', `There is no backend called "${name}", only ${known}. ${advice}`);
  }

  /** The backend whose host has this scope, where the backend can be moved. */
  backendAt(backend: Backend, scope: string): Backend {
    if (backend.at === undefined || backend.providers.host.scope === scope) return backend;
    const key = `${backend.name} ${scope}`;
    const moved = this.#elsewhere.get(key) ?? backend.at(scope);
    this.#elsewhere.set(key, moved);
    return moved;
  }

  gate(scope: string): ScopeGate {
    const gate = this.#gates.get(scope) ?? new ScopeGate(this.clock, this.options.maxCallsPerScope ?? 32);
    this.#gates.set(scope, gate);
    return gate;
  }

  assertOpen(): void {
    if (this.closing) throw new CloseoutError('closed', 'The controller is closed, and takes no more runs.');
  }
}
