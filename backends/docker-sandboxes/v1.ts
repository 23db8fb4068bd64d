import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { isOurs, type Resource } from '../../events/resource.js';
import { fromEngineLabels, toEngineLabels } from '../docker/labels.js';
import {
  baseUrlSchema,
  type HttpReply,
  type HttpRequest,
  jsonOf,
  open,
  parseReply,
  send,
  statusFailure,
  untilMs,
} from '../http.js';
import type { RunResult } from '../kit/calls.js';
import type { Intent } from '../provider.js';
import type { Endpoint } from '../rented/endpoints.js';
import { replayKey, secondsToLive } from '../rented/intent.js';
import { formOf, piecesOf } from '../rented/multipart.js';
import type { Account } from './account.js';
import type { Choices } from './settings.js';

// Every route and field of the /v1 API that closeout uses. No other module knows one, since Docker has deprecated /v1.

/** An image's own command may end at once, as a shell with no input does. */
const STAY_UP = ['/bin/sh', '-c', 'while :; do sleep 3600; done'];
/** The API does not say how much its plain write takes, so larger files go by the streaming one. */
const PLAIN_WRITE_BYTES = 2 ** 20;
/** An endpoint's token is given up this long before it expires. */
const TOKEN_MARGIN_MS = 30_000;
const NEVER_A_UID = '00000000-0000-0000-0000-000000000000';

const apiError = z.object({ code: z.string(), message: z.string().default('') });
const said = ({ code, message }: z.infer<typeof apiError>): string => (message ? `${code}: ${message}` : code);

/** A sandbox as a read showed it. */
export interface Sandbox {
  readonly resource: Resource;
  readonly status: string;
  readonly isStarting: boolean;
  readonly endpointUrl: string | undefined;
  readonly failure: string | undefined;
}

const sandbox = z
  .object({
    uid: z.string().min(1),
    displayName: z.string().default(''),
    failure: apiError.nullish(),
    core: z.object({
      status: z.string(),
      etag: z.string(),
      labels: z.record(z.string(), z.string()).optional(),
      endpoint: z.object({ uri: z.string().optional() }).nullish(),
    }),
  })
  .transform(({ uid, displayName, failure, core: { status, etag, labels, endpoint } }): Sandbox => {
    // No read shows whether a task runs. Docker's own expiry ends a sandbox that is up, and the sweep gets the others.
    const running = status === 'running' || status === 'degraded';
    return {
      resource: { id: uid, name: displayName, labels: fromEngineLabels(labels), revision: etag, running },
      status,
      isStarting: status === 'creating' || status === 'starting',
      endpointUrl: running ? baseUrlSchema.safeParse(endpoint?.uri).data : undefined,
      failure: failure ? said(failure) : undefined,
    };
  });
const page = z.object({ sandboxes: z.array(sandbox).optional(), nextPageToken: z.string().optional() });
const credential = z.object({ token: z.string().min(1), expireTime: z.string() });
const output = z
  .string()
  .default('')
  .transform((text) => Buffer.from(text, 'base64'));
const ending = z.object({
  exitCode: z.int().default(0),
  stdout: output,
  stderr: output,
  incomplete: z.boolean().optional(),
});

const codeOf = (reply: HttpReply): string | undefined =>
  reply.status < 400 ? undefined : apiError.safeParse(reply.json).data?.code;
const isNotFound = (reply: HttpReply): boolean => reply.status === 404 && codeOf(reply) === 'notFound';

function messageFor(reply: HttpReply): string {
  const { data } = apiError.safeParse(reply.json);
  return `Docker Sandboxes: ${reply.summary}${data ? ` (${said(data)})` : ''}.`;
}

function succeeded<Reply extends HttpReply>(reply: Reply): Reply {
  if (reply.status < 300) return reply;
  throw statusFailure(reply, messageFor(reply));
}

/** The calls that make, read and remove an account's sandboxes. */
export class Management {
  readonly #baseUrl: string;
  readonly #account: Account;

  constructor(baseUrl: string, account: Account) {
    this.#baseUrl = baseUrl;
    this.#account = account;
  }

  #send(method: HttpRequest['method'], path: string, rest: Pick<HttpRequest, 'signal' | 'headers' | 'body'>) {
    return this.#account.send({ method, url: new URL(`${this.#baseUrl}/v1/sandboxes${path}`), ...rest });
  }

  async create(intent: Intent, { image, cpus, memoryMib, network }: Choices, signal: AbortSignal): Promise<string> {
    const body = {
      displayName: intent.name,
      labels: toEngineLabels(intent.labels),
      imageRef: image,
      resources: { cpus, memoryMib: `${memoryMib}` },
      startupExecution: { rawImage: { start: { argv: STAY_UP } } },
      features: { timeouts: { timeout: `${secondsToLive(intent)}s`, onTimeout: 'delete', autoResume: false } },
      ...(network === 'none' && { networkPolicies: [{ mode: 'denyAll' }] }),
    };
    const reply = await this.#send('POST', '', { signal, body, headers: { 'idempotency-key': replayKey(intent) } });
    // A key or a name that is taken means that an earlier try may have made the sandbox.
    if (reply.status === 409) throw new ProviderError('unknown', messageFor(reply), { resourceOnly: true });
    if (codeOf(reply) === 'unimplemented') throw new ProviderError('refused', messageFor(reply));
    return parseReply(succeeded(reply), sandbox).resource.id;
  }

  async #page(query: Record<string, string>, signal: AbortSignal): Promise<z.output<typeof page>> {
    const search = new URLSearchParams({ pageSize: '100', ...query });
    return parseReply(succeeded(await this.#send('GET', `?${search}`, { signal })), page);
  }

  /** Throws unless the API lets the account in. */
  async demandAccess(signal: AbortSignal): Promise<void> {
    await this.#page({ pageSize: '1' }, signal);
  }

  /** Null if the account has no such sandbox. */
  async read(id: string, signal: AbortSignal): Promise<Sandbox | null> {
    const reply = await this.#send('GET', `/${encodeURIComponent(id)}`, { signal });
    if (!isNotFound(reply)) return parseReply(succeeded(reply), sandbox);
    // The same code answers a route that is not served, as all of /v1 will be one day. So a listing must agree.
    return this.#find(`uid=${id}`, ({ resource }) => resource.id === id, signal);
  }

  /** The sandbox that was made for an intent, if there is one. */
  madeFor(intent: Intent, signal: AbortSignal): Promise<Sandbox | null> {
    return this.#find(`display_name=${intent.name}`, ({ resource }) => isOurs(resource, intent), signal);
  }

  /** A page can be empty and still have a next. */
  async #find(filter: string, fits: (one: Sandbox) => boolean, signal: AbortSignal): Promise<Sandbox | null> {
    let pageToken: string | undefined;
    do {
      const { sandboxes, nextPageToken } = await this.#page({ filter, ...(pageToken && { pageToken }) }, signal);
      const found = sandboxes?.find(fits);
      if (found) return found;
      pageToken = nextPageToken;
    } while (pageToken);
    return null;
  }

  /** One page. The API has no filter on labels. */
  async list(name: string | undefined, cursor: string | null, signal: AbortSignal) {
    const query = { ...(name && { filter: `display_name=${name}` }), ...(cursor && { pageToken: cursor }) };
    const { sandboxes, nextPageToken } = await this.#page(query, signal);
    // An empty page may be `{}`, which anything in the way could also say. Only the API words a refusal as it does.
    if (sandboxes === undefined && nextPageToken === undefined) {
      const code = codeOf(await this.#send('GET', `/${NEVER_A_UID}`, { signal }));
      if (code !== 'notFound' && code !== 'invalidArgument') {
        throw new ProviderError(
          'unknown',
          `An empty listing came from ${this.#baseUrl}, but not from Docker Sandboxes.`,
        );
      }
    }
    return { resources: (sandboxes ?? []).map(({ resource }) => resource), next: nextPageToken || null };
  }

  async delete(id: string, etag: string, signal: AbortSignal): Promise<'accepted' | 'not-found'> {
    const path = `/${encodeURIComponent(id)}?force=true`;
    const reply = await this.#send('DELETE', path, { signal, headers: { 'if-match': etag } });
    if (reply.status === 412) throw new ProviderError('stale', messageFor(reply));
    if (isNotFound(reply) && (await this.read(id, signal)) === null) return 'not-found';
    succeeded(reply);
    return 'accepted';
  }

  /** The endpoint with a token of its own. The account's token never goes there. */
  async endpoint(id: string, url: string, signal: AbortSignal): Promise<Endpoint> {
    const body = { permissions: ['sandboxesExec', 'sandboxesFilesRead', 'sandboxesFilesWrite'] };
    const reply = succeeded(
      await this.#send('POST', `/${encodeURIComponent(id)}/endpoint-credentials`, { signal, body }),
    );
    const { token, expireTime } = parseReply(reply, credential);
    return { url, token, keepMs: (untilMs(Date.parse(expireTime), reply.headers) ?? 0) - TOKEN_MARGIN_MS };
  }
}

const at = ({ url, token }: Endpoint, path: string, query: Record<string, string> = {}) => ({
  token,
  url: Object.assign(new URL(`${url}/v1/${path}`), { search: `${new URLSearchParams(query)}` }),
});

export async function exec(endpoint: Endpoint, cmd: readonly string[], signal: AbortSignal): Promise<RunResult> {
  const reply = await send({ method: 'POST', ...at(endpoint, 'processes/exec'), body: { cmd, user: 'root' }, signal });
  const { incomplete, exitCode, stdout, stderr } = parseReply(succeeded(reply), ending);
  // The kit tells a whole answer from a part, and quotes stderr if it finds none.
  const note = Buffer.from(incomplete ? "\nDocker Sandboxes cut the command's output." : '');
  return { exitCode, stdout, stderr: Buffer.concat([stderr, note]) };
}

export async function writeFile(
  endpoint: Endpoint,
  path: string,
  bytes: Buffer<ArrayBuffer>,
  signal: AbortSignal,
): Promise<void> {
  if (bytes.length <= PLAIN_WRITE_BYTES) {
    const reply = await send({ method: 'PUT', ...at(endpoint, 'files/content', { path }), body: bytes, signal });
    if (!mayBeTooLarge(reply)) return void succeeded(reply);
  }
  const form = formOf(
    { disposition: 'name="metadata"', type: 'application/json', bytes: Buffer.from(JSON.stringify({ path })) },
    { disposition: 'name="content"', type: 'application/octet-stream', bytes },
  );
  succeeded(await send({ method: 'POST', ...at(endpoint, 'files/upload'), ...form, signal }));
}

/** The API names neither the limit of its plain file calls, nor the code with which they refuse a larger file. */
function mayBeTooLarge({ status, headers }: HttpReply): boolean {
  return [400, 409, 413, 429].includes(status) && !headers.has('retry-after');
}

export async function readFile(
  endpoint: Endpoint,
  path: string,
  signal: AbortSignal,
): Promise<AsyncIterable<Uint8Array>> {
  const plain = await open({ method: 'GET', ...at(endpoint, 'files/content', { path }), signal });
  if (!mayBeTooLarge(plain)) return succeeded(plain).bytes;
  const { headers, bytes } = succeeded(
    await open({ method: 'GET', ...at(endpoint, 'files/download', { paths: path }), signal }),
  );
  return contentOf(piecesOf(headers.get('content-type') ?? '', bytes));
}

async function* contentOf(pieces: ReturnType<typeof piecesOf>): AsyncGenerator<Uint8Array> {
  let trouble: string | undefined;
  for await (const { name, bytes } of pieces) {
    if (name === 'content') yield bytes;
    else if (name === 'error' || name === 'stream-error') trouble = `${trouble ?? ''}${bytes}`.slice(0, 2 ** 14);
  }
  if (trouble === undefined) return;
  const json = jsonOf(trouble);
  const { data } = apiError.safeParse(Object(json).failure ?? json);
  const message = `Docker Sandboxes could not send a file${data ? ` (${said(data)})` : ''}.`;
  throw new ProviderError('unknown', message, { resourceOnly: true });
}
