import { type Backend, type HostlessBackend, hostOf } from '../../backends/backend.js';
import type { OutputChunk } from '../../backends/host.js';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { Observer } from '../../events/observer.js';
import type { RunRecord } from '../../projections/record.js';
import type { Store } from '../../stores/store.js';
import type { Clock } from '../../util/clock.js';
import { shapesOf } from '../requests/plan.js';

/** Gives the value of a secret by its name, or undefined if it is not set. */
export type SecretSource = (name: string) => string | undefined | Promise<string | undefined>;

/** A stored file, offered to a validator before it counts as collected. */
export interface Candidate {
  readonly runId: string;
  /** The request's `source`, so that a file can be checked to belong to this run's commit. */
  readonly source: string | null;
  readonly path: string;
  readonly bytes: number;
  readonly sha256: string;
  read(): AsyncIterable<Uint8Array>;
}

/** Returns true to accept a file. False, a string or a throw rejects it for good. */
export type Validator = (file: Candidate) => boolean | string | Promise<boolean | string>;

/** Runs in one scope that have come to rest and need reconciliation. */
export interface Alert {
  readonly scope: string;
  readonly records: readonly RunRecord[];
}

/** How to make a controller. */
export interface ControllerOptions<Name extends string = string> {
  /** The backend of a request that names none. */
  readonly backend: Backend<Name>;
  /** Other backends, for requests and stored runs that name them. */
  readonly backends?: readonly Backend[];
  readonly store: Store;
  /** The owner label of every resource. By default, an id kept in the store. */
  readonly owner?: string;
  /** Gives the value of a secret that a request names. By default, the variable of that name in `process.env`. */
  readonly secrets?: SecretSource;
  /** A request names its validators, so that another process can resume the run with the same checks. */
  readonly validators?: Readonly<Record<string, Validator>>;
  /** The most that all runs in the store may cost together, in millionths of a currency unit. */
  readonly budgetMicros?: number;
  /** Kept against the budget for each run until its bill is reconciled. Default 0. */
  readonly lateChargeMicros?: number;
  /** How many runs may have an unconfirmed create in a scope before new runs are refused. Default 0; may be Infinity. */
  readonly maxUnconfirmedCreates?: number;
  /** The cap on calls at once to one provider scope, from this controller. Default 32. Calls that take over a second
   * stop counting against calls of another kind: starting a run, ending its task, saving its files, tearing it down. */
  readonly maxCallsPerScope?: number;
  /** How long a lease lasts with no renewal. Default 15 s. */
  readonly leaseMs?: number;
  /** Let others take a run whose lease has expired even if this process is alive on their machine, as workers do. */
  readonly yieldExpiredLeases?: boolean;
  /** Called when runs come to rest, once for each scope and at most every 5 minutes. */
  readonly onAlert?: (alert: Alert) => unknown;
  /** Counts costly operations: `artifact.hash` for each file that arrives, and whatever an adapter counts. */
  readonly onOperation?: (operation: string, subject: string, runId: string) => void;
  /** Gets errors that belong to no caller, such as a hook's. By default they become process warnings. */
  readonly onError?: (error: unknown) => void;
  /** Such as the inspector and telemetry. */
  readonly observers?: readonly Observer[];
  readonly clock?: Clock;
}

/** The same options, where any backend may lack a host. */
export type WithAnyBackends<Options, Name extends string> = Omit<Options, 'backend' | 'backends'> & {
  /** The backend of a request that names none. */
  readonly backend: Backend<Name> | HostlessBackend<Name>;
  /** Other backends, for requests and stored runs that name them. */
  readonly backends?: readonly (Backend | HostlessBackend)[];
};

/** The callbacks with which a caller follows a run, and the signal that cancels it. */
export interface RunCallbacks {
  /** Aborting cancels the run. The promise still waits for the cleanup, and gives the record. */
  readonly signal?: AbortSignal;
  /** Called for each event once it is committed. */
  readonly onEvent?: (event: RunEvent) => void;
  /** Gets the task's output, with known secrets masked. Return a promise to slow it down. */
  readonly onOutput?: (chunk: OutputChunk) => unknown;
  /** Gets word of slow work, such as an image pull. */
  readonly onProgress?: (text: string) => void;
}

/** The options of one run that are not logged. */
export interface RunOptions extends RunCallbacks {
  /** Also copy the collected artifacts into this folder, at their relative paths. */
  readonly out?: string;
}

export function checkWhole(name: string, value: number | undefined, least = 0): void {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least)) return;
  throw badRequest(`${name} must be a whole number of at least ${least}, not ${value}.`);
}

export function checkCallbacks({ signal, onEvent, onOutput, onProgress }: RunCallbacks): void {
  if (signal !== undefined && !(signal instanceof AbortSignal))
    throw badRequest("signal must be an AbortSignal, such as a controller's .signal.");
  for (const [name, hook] of Object.entries({ onEvent, onOutput, onProgress })) {
    if (hook !== undefined && typeof hook !== 'function') throw badRequest(`${name} must be a function.`);
  }
}

export const controllerOptionNames = [
  'backend',
  'backends',
  'store',
  'owner',
  'secrets',
  'validators',
  'budgetMicros',
  'lateChargeMicros',
  'maxUnconfirmedCreates',
  'maxCallsPerScope',
  'leaseMs',
  'yieldExpiredLeases',
  'onAlert',
  'onOperation',
  'onError',
  'observers',
  'clock',
] as const;

/** Refuses a controller that would go wrong only later, with resources already made. */
export function checkOptions(options: ControllerOptions): void {
  if (typeof options?.store?.append !== 'function')
    throw badRequest('A controller needs a store, such as sqliteStore(path).');
  refuseUnknown('createController', options, controllerOptionNames);
  if (options.owner !== undefined && !/^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(options.owner)) {
    throw badRequest('owner must be 1 to 63 letters and digits, with ".", "_" or "-" between.');
  }
  checkWhole('budgetMicros', options.budgetMicros);
  checkWhole('lateChargeMicros', options.lateChargeMicros);
  checkWhole('maxCallsPerScope', options.maxCallsPerScope, 1);
  checkWhole('leaseMs', options.leaseMs, 1000);
  if (options.maxUnconfirmedCreates !== Infinity) checkWhole('maxUnconfirmedCreates', options.maxUnconfirmedCreates);

  for (const backend of [options.backend, ...(options.backends ?? [])]) {
    if (typeof backend?.name !== 'string' || Object.keys(backend.providers ?? {}).length === 0) {
      throw badRequest('A backend needs a name, and providers: a host, which runs the task, or resources to acquire.');
    }
    if ('host' in backend.providers && typeof hostOf(backend)?.execute !== 'function') {
      throw badRequest(`providers.host runs the task, but that of the backend "${backend.name}" has no execute.`);
    }
    if (backend.at && !hostOf(backend))
      throw badRequest(`"at" moves a host, and the backend "${backend.name}" has none.`);
    const { optional = [], dependsOn = {}, deleteAfter = {}, microsPerHour = {} } = backend;
    const stray = [...optional, ...Object.keys({ ...dependsOn, ...deleteAfter, ...microsPerHour })].find(
      (name) => !backend.providers[name],
    );
    if (stray !== undefined)
      throw badRequest(`The backend "${backend.name}" names "${stray}", but has no such provider.`);
    if (optional.includes('host')) throw badRequest('The host cannot be optional.');
    for (const { resource } of shapesOf(backend)) {
      const provider = backend.providers[resource];
      if (typeof provider?.scope !== 'string') throw badRequest(`The provider of ${resource} must name its scope.`);
      checkWhole(`microsPerHour.${resource}`, backend.microsPerHour?.[resource]);
      checkWhole(`${resource}.tries`, provider.tries, 1);
      checkWhole(`${resource}.readLagMs`, provider.readLagMs);
      checkWhole(`${resource}.createWindowMs`, provider.createWindowMs);
    }
  }
}
