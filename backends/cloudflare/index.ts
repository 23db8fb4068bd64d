import type { Backend } from '../backend.js';
import { type HostedBackendOptions, hostedBackend } from '../hosted.js';
import { cloudflareSandboxHost } from './sandbox-host.js';
import type { CloudflareSandboxOptions } from './sandbox-settings.js';

export { type CloudflareStagingOptions, cloudflareStaging } from './staging.js';
export { type CloudflareSandboxOptions, cloudflareSandboxHost };

/** Options of {@link cloudflareSandboxBackend}. */
export interface CloudflareSandboxBackendOptions extends CloudflareSandboxOptions, HostedBackendOptions {}

/** The backend `cloudflare`: a Cloudflare sandbox, and a temporary SSH key for the runs that want one. */
export function cloudflareSandboxBackend(options: CloudflareSandboxBackendOptions = {}): Backend<'host' | 'key'> {
  return hostedBackend('cloudflare', cloudflareSandboxHost, options);
}
