import type { Backend } from './backend.js';
import type { Host } from './host.js';
import { localKey } from './local/key.js';

/** What the backend of every rented sandbox takes, beside its host's options. */
export interface HostedBackendOptions {
  /** Gives every run a temporary SSH key, for the task's own use. Otherwise only a request with `with: ['key']` gets one. */
  readonly tempKey?: boolean;
  /** What you pay for one sandbox, in millionths of a currency unit for an hour. Default 0: closeout knows no prices. */
  readonly microsPerHour?: number;
}

/**
 * A rented sandbox, and a temporary SSH key for the runs that want one. It has no `at`, so that a credential only goes
 * to the address that came with it, and never to one from the log.
 */
export function hostedBackend<Options extends HostedBackendOptions>(
  name: string,
  hostOf: (options: Omit<Options, keyof HostedBackendOptions>) => Host,
  { tempKey, microsPerHour, ...options }: Options,
): Backend<'host' | 'key'> {
  return {
    name,
    providers: { host: hostOf(options), key: localKey() },
    dependsOn: { host: ['key'] },
    optional: tempKey ? [] : ['key'],
    ...(microsPerHour !== undefined && { microsPerHour: { host: microsPerHour } }),
  };
}
