import type { Backend } from '../../backends/backend.js';
import type { Host } from '../../backends/host.js';
import { anyWorker } from '../../events/placement.js';
import { CallError } from '../calls/call.js';

function refuse(): never {
  throw new CallError('refused', 'only a worker has this backend');
}

const host: Host = {
  scope: anyWorker,
  create: refuse,
  inspect: refuse,
  list: refuse,
  delete: refuse,
  handshake: refuse,
  stage: refuse,
  execute: refuse,
  report: refuse,
  output: refuse,
  stop: refuse,
  listFiles: refuse,
  readFile: refuse,
};

/** Stands for a backend that only workers have, so that a run can be enqueued for it, or closed before it has begun. */
export function absentBackend(name: string, resources: readonly string[] = []): Backend {
  return { name, providers: { ...Object.fromEntries(resources.map((resource) => [resource, host])), host } };
}

export function isAbsent({ providers }: Backend): boolean {
  return providers.host === host;
}
