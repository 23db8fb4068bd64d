import type { Backend } from '../backend.js';
import { type HostedBackendOptions, hostedBackend } from '../hosted.js';
import { dockerSandboxHost } from './host.js';
import type { DockerSandboxHostOptions } from './settings.js';

export { type DockerSandboxHostOptions, dockerSandboxHost };

/** Options of {@link dockerSandboxBackend}. */
export interface DockerSandboxBackendOptions extends DockerSandboxHostOptions, HostedBackendOptions {}

/** The backend `docker-sandboxes`: a sandbox in Docker's cloud, and a temporary SSH key for the runs that want one. */
export function dockerSandboxBackend(options: DockerSandboxBackendOptions = {}): Backend<'host' | 'key'> {
  return hostedBackend('docker-sandboxes', dockerSandboxHost, options);
}
