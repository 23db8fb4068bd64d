import type { Backend } from '../backend.js';
import { type HostedBackendOptions, hostedBackend } from '../hosted.js';
import { e2bHost } from './host.js';
import type { E2bHostOptions } from './settings.js';

export { type E2bHostOptions, e2bHost };

/** Options of {@link e2bBackend}. */
export interface E2bBackendOptions extends E2bHostOptions, HostedBackendOptions {}

/** The backend `e2b`: a sandbox at E2B, and a temporary SSH key for the runs that want one. */
export function e2bBackend(options: E2bBackendOptions = {}): Backend<'host' | 'key'> {
  return hostedBackend('e2b', e2bHost, options);
}
