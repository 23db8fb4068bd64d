import { refuseUnknown } from '../../events/errors.js';
import type { Backend } from '../backend.js';
import { localHost } from './host.js';
import { localKey } from './key.js';
import { hostOptionNames, type LocalHostOptions } from './settings.js';

export type { Mount } from '../mounts.js';
export { checkBakedAssets } from './handshake.js';
export type { LocalKeyOptions } from './key.js';
export { type LocalHostOptions, localHost, localKey };

/** Options of {@link localBackend}. */
export interface LocalBackendOptions extends LocalHostOptions {
  /** Gives every run a temporary SSH key. Otherwise only a request with `with: ['key']` gets one. */
  readonly tempKey?: boolean;
}

/** The backend `local`: a private workspace on this machine, and a temporary SSH key for the runs that want one. */
export function localBackend(options: LocalBackendOptions = {}): Backend<'host' | 'key'> {
  refuseUnknown('localBackend', options, [...hostOptionNames, 'tempKey']);
  const { tempKey, ...host } = options;
  return {
    name: 'local',
    providers: { host: localHost(host), key: localKey({ root: host.root }) },
    dependsOn: { host: ['key'] },
    optional: tempKey ? [] : ['key'],
  };
}
