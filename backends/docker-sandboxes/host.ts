import { buffer } from 'node:stream/consumers';
import { ProviderError } from '../../events/errors.js';
import type { Host } from '../host.js';
import { hostFrom } from '../kit/index.js';
import { poll } from '../poll.js';
import type { CallContext, Provider } from '../provider.js';
import { type Endpoint, reachThrough } from '../rented/endpoints.js';
import { secondsToLive } from '../rented/intent.js';
import { accountOf } from './account.js';
import { accessOf, choicesOf, type DockerSandboxHostOptions } from './settings.js';
import { exec, Management, readFile, writeFile } from './v1.js';

/** How long the API promises to remember an idempotency key. */
const KEY_KEPT_SECONDS = 24 * 3600;
const WHILE_STARTING = { firstMs: 100, factor: 1.5, maxMs: 2000 };

/** A host that runs each task in a new sandbox of Docker's cloud, through the deprecated `/v1` API. */
export function dockerSandboxHost(options: DockerSandboxHostOptions = {}): Host {
  const { baseUrl, credential } = accessOf(options);
  choicesOf(options, {});
  const account = accountOf(credential);
  const api = new Management(baseUrl, account);

  async function endpointOf(id: string, { signal, progress }: CallContext): Promise<Endpoint> {
    let isFirstLook = true;
    const look = async () => {
      const sandbox = await api.read(id, signal);
      if (!sandbox?.isStarting) return sandbox;
      if (isFirstLook) progress('waiting for the sandbox to start');
      isFirstLook = false;
      return undefined;
    };
    const sandbox = await poll(look, WHILE_STARTING, signal);
    if (sandbox?.endpointUrl !== undefined) return api.endpoint(id, sandbox.endpointUrl, signal);
    const state = sandbox === null ? 'it is gone' : `it has no endpoint, and its status is ${sandbox.status}`;
    const message = `The sandbox takes no command: ${state}${sandbox?.failure ? ` (${sandbox.failure})` : ''}.`;
    throw new ProviderError('try-later', message, { resourceOnly: true });
  }

  const provider: Provider = {
    scope: baseUrl,
    async instance({ signal }) {
      // A token that cannot read would leave a run open, with a create that no search can rule out.
      await api.demandAccess(signal);
      return account.name(signal);
    },
    idempotentCreate: true,
    check: (params) => void choicesOf(options, params),

    async create(intent, { params, signal }) {
      // A run can be so long that the API has forgotten the key of an earlier try.
      const earlier = secondsToLive(intent) > KEY_KEPT_SECONDS ? await api.madeFor(intent, signal) : null;
      return { id: earlier?.resource.id ?? (await api.create(intent, choicesOf(options, params), signal)) };
    },
    inspect: async (id, { signal }) => (await api.read(id, signal))?.resource ?? null,
    list: async ({ name }, cursor, { signal }) => ({ ...(await api.list(name, cursor, signal)), complete: true }),
    async delete(id, revision, { signal }) {
      // The API takes no delete without an etag.
      const etag = revision ?? (await api.read(id, signal))?.resource.revision;
      return etag ? api.delete(id, etag, signal) : 'not-found';
    },
  };

  const reach = reachThrough(endpointOf);
  return hostFrom(provider, {
    user: (params) => choicesOf(options, params).user,
    run: (id, argv, context) => reach(id, context, (endpoint) => exec(endpoint, argv, context.signal)),
    upload: (id, path, bytes, context) =>
      reach(id, context, async (endpoint) => writeFile(endpoint, path, await buffer(bytes), context.signal)),
    download: (id, path, context) => reach(id, context, (endpoint) => readFile(endpoint, path, context.signal)),
  });
}
