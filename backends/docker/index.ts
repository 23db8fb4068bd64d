import { refuseUnknown } from '../../events/errors.js';
import type { Backend } from '../backend.js';
import { localKey } from '../local/key.js';
import { type DockerHostOptions, dockerHost, hostOptionNames } from './host.js';

export type { Mount } from '../mounts.js';
export { type SelfTestOptions, type SelfTestResult, selfTest } from './self-test.js';
export { type DockerHostOptions, dockerHost };

/** Options of {@link dockerBackend}. */
export interface DockerBackendOptions extends DockerHostOptions {
  /** Gives every run a temporary SSH key. Otherwise only a request with `with: ['key']` gets one. */
  readonly tempKey?: boolean;
  /** The folder on this machine that holds the keys. Default: `sandboxes` in the state folder. */
  readonly root?: string;
}

/** The backend `docker`: a container on Docker Engine or Podman, and a temporary SSH key for the runs that want one. */
export function dockerBackend(options: DockerBackendOptions = {}): Backend<'host' | 'key'> {
  refuseUnknown('dockerBackend', options, [...hostOptionNames, 'tempKey', 'root']);
  const { tempKey, root, ...host } = options;
  return {
    name: 'docker',
    providers: { host: dockerHost(host), key: localKey({ root }) },
    dependsOn: { host: ['key'] },
    optional: tempKey ? [] : ['key'],
    at: (address) => dockerBackend({ ...options, dockerHost: address }),
  };
}
