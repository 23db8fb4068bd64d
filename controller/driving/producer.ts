import type { Backend } from '../../backends/backend.js';
import type { Host } from '../../backends/host.js';
import type { ProviderTraits } from '../../backends/provider.js';
import { badRequest } from '../../events/errors.js';
import { anyWorker } from '../../events/placement.js';
import type { LoggedRequest } from '../../events/request.js';
import { mapValues } from '../../util/map-values.js';
import { absentBackend, isAbsent } from '../runtime/absent-backend.js';
import type { Runtime } from '../runtime/runtime.js';

/** A provider without what it says of this machine: its address, its check and, if it is local, its runtime id. */
function onAnyMachine<Given extends ProviderTraits & Pick<Host, 'pin'>>(provider: Given): Given {
  const isLocal = provider.scope.startsWith('local:');
  if (!isLocal && provider.instance === undefined) return provider;
  return Object.create(provider, {
    scope: { value: anyWorker },
    scopeOf: { value: undefined },
    check: { value: undefined },
    ...(isLocal && { pin: { value: { ...provider.pin, runtimeId: undefined } } }),
  });
}

/** As much of a request's backend as a producer can know. The worker that begins the run plans it again with its own. */
export function producersBackend({ backends }: Runtime, request: LoggedRequest): Backend {
  const own = backends.get(request.backend);
  if (own !== undefined && !isAbsent(own))
    return { ...own, providers: mapValues(own.providers, onAnyMachine) as Backend['providers'] };
  const resources = [...request.with, ...Object.keys({ ...request.params, ...own?.providers })];
  return { ...own, ...absentBackend(request.backend, resources) };
}

/** Refuses a request that cannot be enqueued for a backend which this controller lacks. */
export function checkWithoutBackend({ options }: Runtime, { name, microsPerHour }: Backend): void {
  if (name === '') throw badRequest("Name the workers' backend in the request.");
  if (options.budgetMicros === undefined || microsPerHour !== undefined) return;
  throw badRequest(`A budget needs the prices of the backend "${name}", which is not here. Add --config or --rate.`);
}
