import type { Host } from '../../../backends/host.js';
import type { Provider, SharedProvider } from '../../../backends/provider.js';
import { refuseUnknown } from '../../../events/errors.js';
import { runBuild } from './build.js';
import { buildRules } from './build-rules.js';
import { bulkRules } from './bulk-rules.js';
import { checkpointRules } from './checkpoint-rules.js';
import { commandRules } from './command-rules.js';
import { failureRules } from './failure-rules.js';
import { fileRules } from './file-rules.js';
import { listingRules } from './listing-rules.js';
import { type HostCheckOptions, optionNames, type ProviderCheckOptions, type SharedCheckOptions } from './options.js';
import { fails } from './probes.js';
import { providerRules } from './provider-rules.js';
import { Resources } from './resources.js';
import { type Conformance, checkRules, once, type Rule } from './rules.js';
import { Sandbox } from './sandbox.js';
import { sessionRules } from './session-rules.js';
import { sharedRules } from './shared-rules.js';
import { taskRules } from './task-rules.js';

export type { Disruption, HostCheckOptions, ProviderCheckOptions, SharedCheckOptions } from './options.js';
export type { Probe } from './probes.js';
export type { Conformance, RuleResult } from './rules.js';

/** The most sandboxes that `checkHost` makes, if it is given no hook. */
export const MOST_HOSTS = { inAll: 13, atOnce: 8 } as const;

function resourceRules(api: Resources, options: ProviderCheckOptions): Rule[] {
  const kept = once(() => api.createVisible());
  return [...providerRules(api, kept, options), ...failureRules(api, kept, options)];
}

/** Checks a provider against the contract. It makes a few real resources, under an owner of its own, and removes them. */
export async function checkProvider(provider: Provider, options: ProviderCheckOptions = {}): Promise<Conformance> {
  refuseUnknown<HostCheckOptions & SharedCheckOptions>('checkProvider', options, optionNames);
  const api = new Resources(provider, options);
  return checkRules([...resourceRules(api, options), api.cleanupRule()]);
}

/** Checks a host: the provider rules, then tasks, input and files, and each optional call that it has. */
export async function checkHost(host: Host, options: HostCheckOptions = {}): Promise<Conformance> {
  refuseUnknown<HostCheckOptions & SharedCheckOptions>('checkHost', options, optionNames);
  const api = new Resources(host, options);
  const ended = once(async () => {
    const sandbox = await Sandbox.open(api, host, options);
    await sandbox.execute(fails);
    return sandbox;
  });
  const built = once(() => runBuild(api, host, options));
  return checkRules([
    ...resourceRules(api, options),
    ...taskRules(api, host, ended, options),
    ...fileRules(ended),
    ...buildRules(built, options),
    ...listingRules(built),
    ...bulkRules(api, host, ended),
    ...checkpointRules(api, host, built, options),
    ...sessionRules(api, host, options),
    ...commandRules(api, host, options),
    api.cleanupRule(),
  ]);
}

/** Checks a provider of something shared. It really changes that thing, and restores it. */
export async function checkSharedProvider(
  provider: SharedProvider,
  options: SharedCheckOptions = {},
): Promise<Conformance> {
  refuseUnknown<HostCheckOptions & SharedCheckOptions>('checkSharedProvider', options, optionNames);
  return checkRules(sharedRules(provider, options));
}
