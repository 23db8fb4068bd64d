import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import { fromEngineLabels, toEngineLabels } from '../docker/labels.js';
import { type HttpReply, type HttpRequest, parseReply, send, statusFailure } from '../http.js';
import type { Intent, Page, Query } from '../provider.js';
import { replayKey, secondsToLive } from '../rented/intent.js';
import type { Access, Choices } from './settings.js';

/** A sandbox has no name of its own, so its metadata holds one. */
const NAME_KEY = 'closeout.name';

const apiError = z.object({ code: z.union([z.number(), z.string()]), message: z.string() });
const created = z.object({ sandboxID: z.string().regex(/^[\w-]+$/) });
const sandbox = created.extend({
  state: z.string(),
  metadata: z.record(z.string(), z.string()).nullish(),
  domain: z
    .string()
    .regex(/^[\w.:-]*$/)
    .nullish(),
  envdAccessToken: z.string().nullish(),
});
export type Sandbox = z.infer<typeof sandbox>;

export function resourceOf({ sandboxID, metadata, state }: Sandbox): Resource {
  const labels = fromEngineLabels(metadata);
  // No read shows whether a task runs. E2B's own expiry ends a sandbox that is up, and the sweep gets a paused one.
  return { id: sandboxID, name: metadata?.[NAME_KEY] ?? '', labels, revision: null, running: state === 'running' };
}

function messageFor(reply: HttpReply): string {
  const { data } = apiError.safeParse(reply.json);
  return `E2B: ${reply.summary}${data ? ` (${data.message})` : ''}.`;
}

export function succeeded<Reply extends HttpReply>(reply: Reply): Reply {
  if (reply.status < 300) return reply;
  throw statusFailure(reply, messageFor(reply));
}

/** The API gives the same code for a route that it lacks, so only the words tell. */
function isNotFound({ status, json }: HttpReply): boolean {
  const { data } = apiError.safeParse(json);
  return status === 404 && data?.code === 404 && /^sandbox\b.*(doesn't exist|not found)/i.test(data.message);
}

/** The calls that make, read and remove a team's sandboxes. */
export class Api {
  readonly #access: Access;

  constructor(access: Access) {
    this.#access = access;
  }

  #send(method: HttpRequest['method'], path: string, rest: Pick<HttpRequest, 'signal' | 'headers' | 'body'>) {
    const { baseUrl, token } = this.#access;
    return send({ method, url: new URL(baseUrl + path), token, tokenHeader: 'x-api-key', ...rest });
  }

  async create(intent: Intent, { template, network }: Choices, signal: AbortSignal): Promise<string> {
    const body = {
      templateID: template,
      metadata: { [NAME_KEY]: intent.name, ...toEngineLabels(intent.labels) },
      timeout: secondsToLive(intent),
      autoPause: false,
      autoResume: { enabled: false },
      ...(network === 'none' && { allow_internet_access: false }),
    };
    const headers = { 'idempotency-key': replayKey(intent) };
    const reply = await this.#send('POST', '/v2/sandboxes', { signal, body, headers });
    // These say that the key has been used, so an earlier try may have made the sandbox.
    if (reply.status === 409 || reply.status === 422) throw new ProviderError('unknown', messageFor(reply));
    if (reply.status === 400 && /timeout/i.test(messageFor(reply))) {
      throw new ProviderError('refused', `${messageFor(reply)} Give the run a shorter deadline or lifetime.`);
    }
    return parseReply(succeeded(reply), created).sandboxID;
  }

  /** Null if the team has no such sandbox, or has one that is being killed. Unlike a connect, it wakes nothing. */
  async read(id: string, signal: AbortSignal): Promise<Sandbox | null> {
    const reply = await this.#send('GET', `/sandboxes/${encodeURIComponent(id)}`, { signal });
    return isNotFound(reply) ? null : parseReply(succeeded(reply), sandbox);
  }

  async list({ labels, name }: Query, cursor: string | null, signal: AbortSignal): Promise<Page> {
    const metadata = new URLSearchParams({
      ...toEngineLabels({ owner: labels.owner }),
      ...(name && { [NAME_KEY]: name }),
    });
    const query = { metadata: `${metadata}`, limit: '100', ...(cursor && { nextToken: cursor }) };
    const reply = succeeded(await this.#send('GET', `/v2/sandboxes?${new URLSearchParams(query)}`, { signal }));
    const resources = parseReply(reply, z.array(sandbox)).map(resourceOf);
    return { resources, next: reply.headers.get('x-next-token') || null, complete: true };
  }

  async delete(id: string, signal: AbortSignal): Promise<'accepted' | 'not-found'> {
    const reply = await this.#send('DELETE', `/sandboxes/${encodeURIComponent(id)}`, { signal });
    if (isNotFound(reply)) return 'not-found';
    succeeded(reply);
    return 'accepted';
  }

  /** Throws unless the API accepts the key. */
  async demandAccess(signal: AbortSignal): Promise<void> {
    parseReply(succeeded(await this.#send('GET', '/v2/sandboxes?limit=1', { signal })), z.array(z.unknown()));
  }

  /** Throws unless the key is this team's. No route names a key's team, but a team's metrics are closed to other keys. */
  async demandTeam(teamId: string, signal: AbortSignal): Promise<void> {
    const path = `/teams/${encodeURIComponent(teamId)}/metrics/max?metric=concurrent_sandboxes`;
    const reply = await this.#send('GET', path, { signal });
    if (reply.status === 403) {
      throw new ProviderError('refused', `${messageFor(reply)} Check that E2B_API_KEY belongs to E2B_TEAM_ID.`);
    }
    parseReply(succeeded(reply), z.object({ value: z.number() }));
  }
}
