import { type Backend, hostOf } from '../backends/backend.js';
import { localBackend } from '../backends/local/index.js';
import type { Config } from './config.js';
import { badUsage, withPeers } from './failures.js';
import type { RunFlags } from './flags/run.js';
import { micros } from './flags/values.js';

/** The backends that need no config, and whose code is loaded only for those who use them. Each takes a logged scope. */
export const onDemand = new Map<string, (scope?: string) => Promise<Backend>>([
  ['docker', async (dockerHost) => (await import('../backends/docker/index.js')).dockerBackend({ dockerHost })],
  ['cloudflare', async () => (await import('../backends/cloudflare/index.js')).cloudflareSandboxBackend()],
  // Whoever types the command can run ssh with any settings anyway.
  [
    'ssh',
    async () =>
      (await import('../backends/ssh/index.js')).sshBackend({
        allowParams: ['destination', 'configFile', 'root', 'user'],
      }),
  ],
  ['docker-sandboxes', async () => (await import('../backends/docker-sandboxes/index.js')).dockerSandboxBackend()],
  ['e2b', async () => (await import('../backends/e2b/index.js')).e2bBackend()],
  [
    'kubernetes',
    async () =>
      (await withPeers(['@kubernetes/client-node'], import('../backends/kubernetes/index.js'))).kubernetesBackend(),
  ],
]);

export async function backendCalled({ backends }: Config, name: string): Promise<Backend> {
  const configured = backends.find((backend) => backend.name === name);
  if (configured !== undefined) return configured;
  if (name === 'local') return localBackend();
  const load = onDemand.get(name);
  if (load !== undefined) return load();
  const known = new Set(['local', ...onDemand.keys(), ...backends.map((backend) => backend.name)]);
  throw badUsage(`There is no backend called "${name}", only ${[...known].join(', ')}. Is --config missing?`);
}

/** The backend that a command works on. Falling back to `local` among several would run a task with no sandbox. */
async function namedBackend(config: Config, flags: Pick<RunFlags, 'backend' | 'rate'>): Promise<Backend> {
  const names = config.backends.map(({ name }) => name);
  const chosen = flags.backend ?? config.options.backend?.name;
  if (chosen === undefined && names.length > 1) {
    throw badUsage(`The config has several backends. Choose one with --backend: ${names.join(', ')}.`);
  }
  const backend = await backendCalled(config, chosen ?? names[0] ?? 'local');
  if (flags.rate === undefined) return backend;
  const rates = Object.fromEntries(flags.rate.map(([resource, amount]) => [resource, micros(amount)]));
  return { ...backend, microsPerHour: { ...backend.microsPerHour, ...rates } };
}

/** The backend for a command that needs its host. */
export async function chooseBackend(config: Config, flags: Pick<RunFlags, 'backend' | 'rate'>): Promise<Backend> {
  const backend = await namedBackend(config, flags);
  if (hostOf(backend)) return backend;
  throw badUsage(`The backend "${backend.name}" has no host, so it runs nothing. Choose another with --backend.`);
}

/** The backend whose resources `verify` and `diagram` use. Undefined means the default key, host and runner. */
export async function modelledBackend(config: Config, asked: string | undefined): Promise<Backend | undefined> {
  return asked === undefined && config.backends.length === 0 ? undefined : namedBackend(config, { backend: asked });
}
