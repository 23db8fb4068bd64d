import { hash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { ProviderError } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import type { Host } from '../host.js';
import { resolveToken } from '../http.js';
import { hostFrom } from '../kit/index.js';
import { poll } from '../poll.js';
import type { CallContext, Provider } from '../provider.js';
import { type Endpoint, reachThrough } from '../rented/endpoints.js';
import { Api, resourceOf } from './api.js';
import { Envd } from './envd.js';
import { accessOf, choicesOf, type E2bHostOptions } from './settings.js';

const ENDPOINT_KEEP_MS = 5 * 60_000;
/** How often a read asks again whether a sandbox that is being killed still answers. That takes about 3 s. */
const KILL_WAIT = { looks: 6, firstMs: 100, maxMs: 2000 };
const HEALTH_MS = 10_000;
const NEVER_AN_ID = 'i00000000000000000000';

/** A host that runs each task in a new sandbox at E2B. */
export function e2bHost(options: E2bHostOptions = {}): Host {
  const access = accessOf(options);
  choicesOf(options, {});
  const api = new Api(access);
  /** A key never moves to another team, so each is checked once. */
  let checkedKey: string | undefined;

  async function instance({ signal }: CallContext): Promise<string> {
    const key = await resolveToken(access.token);
    const { teamId } = access;
    const withKey = new Api({ ...access, token: key });
    // A run that was bound to a mistyped key could never be closed, since no working key is the same instance.
    await withKey.demandAccess(signal);
    if (teamId === undefined) return `the E2B key with the hash ${hash('sha256', key).slice(0, 12)}`;
    if (key !== checkedKey) await withKey.demandTeam(teamId, signal);
    checkedKey = key;
    return `E2B team ${teamId}`;
  }

  async function answers(id: string, signal: AbortSignal): Promise<boolean> {
    const brief = AbortSignal.any([signal, AbortSignal.timeout(HEALTH_MS)]);
    const isUp = await new Envd(id, { url: access.envdUrl(id), token: null }, brief).isUp();
    signal.throwIfAborted();
    return isUp;
  }

  async function inspect(id: string, { signal }: CallContext): Promise<Resource | null> {
    const sandbox = await api.read(id, signal);
    if (sandbox !== null) return resourceOf(sandbox);
    // The API also says "not found" of a sandbox that is being killed, or is another team's. Those still answer.
    let looks = 0;
    const look = async (): Promise<null | undefined> => {
      // Whatever answers for a sandbox that never existed is not this one's daemon.
      if (!(await answers(id, signal)) || (await answers(NEVER_AN_ID, signal))) return null;
      if (++looks < KILL_WAIT.looks) return undefined;
      const message = `E2B does not show ${id}, but it still answers. It is being killed, or is another team's.`;
      throw new ProviderError('try-later', message, { resourceOnly: true });
    };
    return poll(look, KILL_WAIT, signal);
  }

  async function endpointOf(id: string, { signal }: CallContext): Promise<Endpoint> {
    const sandbox = await api.read(id, signal);
    if (sandbox?.state !== 'running') {
      const message = `The sandbox takes no command: it is ${sandbox?.state ?? 'gone'}.`;
      throw new ProviderError('try-later', message, { resourceOnly: true });
    }
    const { domain, envdAccessToken } = sandbox;
    return { url: access.envdUrl(id, domain), token: envdAccessToken || null, keepMs: ENDPOINT_KEEP_MS };
  }

  // E2B honours an idempotency key only for some teams, and for an unstated time. So this claims no `idempotentCreate`.
  const provider: Provider = {
    scope: access.baseUrl,
    instance,
    check: (params) => void choicesOf(options, params),
    create: async (intent, { params, signal }) => ({
      id: await api.create(intent, choicesOf(options, params), signal),
    }),
    inspect,
    list: (query, cursor, { signal }) => api.list(query, cursor, signal),
    delete: (id, _revision, { signal }) => api.delete(id, signal),
  };

  const reach = reachThrough(endpointOf);
  const inside = <Result>(id: string, context: CallContext, use: (envd: Envd) => Promise<Result>): Promise<Result> =>
    reach(id, context, (endpoint) => use(new Envd(id, endpoint, context.signal)));
  return hostFrom(provider, {
    user: (params) => choicesOf(options, params).user,
    run: (id, argv, context) => inside(id, context, (envd) => envd.run(argv)),
    upload: (id, path, bytes, context) => inside(id, context, async (envd) => envd.write(path, await buffer(bytes))),
    download: (id, path, context) => inside(id, context, (envd) => envd.read(path)),
  });
}
