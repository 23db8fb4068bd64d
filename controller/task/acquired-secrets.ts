import type { Runtime } from '../runtime/runtime.js';
import type { RunSecrets } from './secrets.js';

const all = new WeakMap<Runtime, Map<string, RunSecrets>>();

/**
 * The secrets of each open run with no host that this controller made, by the run's id. They outlast the run's first
 * driver, for a second `acquire` of the same id, and so that the teardown's errors can be masked and not withheld.
 */
export function acquiredSecrets(runtime: Runtime): Map<string, RunSecrets> {
  const secrets = all.get(runtime) ?? new Map();
  all.set(runtime, secrets);
  return secrets;
}
