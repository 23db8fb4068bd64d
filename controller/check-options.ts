import type { ControllerOptions, Following } from './options.js';
import { badRequest } from './parse-request.js';
import { shapesOf } from './plan.js';

export function checkWhole(name: string, value: number | undefined, least = 0): void {
  if (value === undefined || (Number.isSafeInteger(value) && value >= least)) return;
  throw badRequest(`${name} must be a whole number of at least ${least}, not ${value}.`);
}

export function checkFollowing({ signal, onEvent, onOutput, onProgress }: Following): void {
  if (signal !== undefined && !(signal instanceof AbortSignal))
    throw badRequest("signal must be an AbortSignal, such as a controller's .signal.");
  for (const [name, hook] of Object.entries({ onEvent, onOutput, onProgress })) {
    if (hook !== undefined && typeof hook !== 'function') throw badRequest(`${name} must be a function.`);
  }
}

/** Refuses a controller that would go wrong only later, with resources already made. */
export function checkOptions(options: ControllerOptions): void {
  if (typeof options?.store?.append !== 'function')
    throw badRequest('A controller needs a store, such as sqliteStore(path).');
  if (options.owner !== undefined && !/^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/.test(options.owner)) {
    throw badRequest('owner must be 1 to 63 letters and digits, with ".", "_" or "-" between.');
  }
  checkWhole('budgetMicros', options.budgetMicros);
  checkWhole('lateChargeMicros', options.lateChargeMicros);
  checkWhole('maxCallsPerScope', options.maxCallsPerScope, 1);
  checkWhole('leaseMs', options.leaseMs, 1000);
  if (options.maxUnconfirmedCreates !== Infinity) checkWhole('maxUnconfirmedCreates', options.maxUnconfirmedCreates);

  for (const backend of [options.backend, ...(options.backends ?? [])]) {
    if (typeof backend?.name !== 'string' || typeof backend.providers?.host?.execute !== 'function') {
      throw badRequest('A backend needs a name, and providers.host, which runs the task.');
    }
    const { optional = [], dependsOn = {}, microsPerHour = {} } = backend;
    const stray = [...optional, ...Object.keys({ ...dependsOn, ...microsPerHour })].find(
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
