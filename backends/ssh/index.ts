import { refuseUnknown } from '../../events/errors.js';
import type { Backend } from '../backend.js';
import { localKey } from '../local/key.js';
import { hostOptionNames, sshHost } from './host.js';
import { optionsAt, type SshHostOptions } from './settings.js';

export { type SshHostOptions, sshHost };

/** Options of {@link sshBackend}. */
export interface SshBackendOptions extends SshHostOptions {
  /** Gives every run a temporary SSH key, for the task's own use. Otherwise only a request with `with: ['key']` gets one. */
  readonly tempKey?: boolean;
}

/** The backend `ssh`: a folder on another machine, and a temporary SSH key for the runs that want one. */
export function sshBackend(options: SshBackendOptions = {}): Backend<'host' | 'key'> {
  refuseUnknown('sshBackend', options, [...hostOptionNames, 'tempKey']);
  const { tempKey, ...host } = options;
  return {
    name: 'ssh',
    providers: { host: sshHost(host), key: localKey() },
    dependsOn: { host: ['key'] },
    optional: tempKey ? [] : ['key'],
    at: (scope) => sshBackend({ ...options, ...optionsAt(scope) }),
  };
}
