import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Resource } from '../../events/resource.js';
import type { Host } from '../host.js';
import { type HttpReply, type HttpRequest, open, parseReply, send, statusFailure } from '../http.js';
import { hostFrom } from '../kit/index.js';
import type { CallContext, Provider } from '../provider.js';
import { type CloudflareSandboxOptions, containerOf, settingsOf } from './sandbox-settings.js';
import type { CreateRequest, Deployment, ExecResult, FailureCode, Listing, Shown } from './worker/protocol.js';

/** The Worker drops a create that has taken longer than this, by its own clock. The window adds time for one write. */
const START_WITHIN_MS = 30_000;
const CREATE_WINDOW_MS = 45_000;
const MAX_MESSAGE_CHARS = 500;

const deploymentSchema = z.object({ instance: z.string().min(1), now: z.number() }) satisfies z.ZodType<Deployment>;
const shownSchema = z.object({
  name: z.string(),
  labels: z.object({ owner: z.string(), run: z.string(), expiry: z.string() }),
  expiresAt: z.number(),
  expired: z.boolean(),
}) satisfies z.ZodType<Shown>;
const listingSchema = z.object({
  sandboxes: z.array(shownSchema),
  next: z.string().nullable(),
}) satisfies z.ZodType<Listing>;
const execSchema = z.object({
  exitCode: z.int(),
  stdout: z.base64(),
  stderr: z.base64(),
}) satisfies z.ZodType<ExecResult>;
const failureSchema = z.object({ closeoutError: z.string(), message: z.string() });

/** Cloudflare itself gives 404 for a Worker that is not deployed, so only the Worker's own code counts. */
function says(reply: HttpReply, ...codes: readonly FailureCode[]): boolean {
  return codes.some((code) => code === failureSchema.safeParse(reply.json).data?.closeoutError);
}

function failureOf(reply: HttpReply): ProviderError {
  const said = failureSchema.safeParse(reply.json).data?.message.slice(0, MAX_MESSAGE_CHARS);
  const message = said ? `${reply.summary}: ${said}` : `${reply.summary}, which is not from closeout's Worker.`;
  const isOfOneSandbox = says(reply, 'no-such-sandbox', 'no-such-file', 'name-taken', 'not-started');
  return isOfOneSandbox ? new ProviderError('refused', message, { resourceOnly: true }) : statusFailure(reply, message);
}

function bodyOf<Schema extends z.ZodType>(reply: HttpReply, schema: Schema): z.output<Schema> {
  if (reply.status >= 300) throw failureOf(reply);
  return parseReply(reply, schema);
}

/** Work may go on until the expiry, when the Worker's alarm ends it. So a sweep with a fast clock stops no task. */
function resourceOf({ name, labels, expired }: Shown): Resource {
  return { id: name, name, labels, revision: null, running: !expired };
}

/** A host that runs each task in a new Cloudflare sandbox, through the Worker that comes with closeout. */
export function cloudflareSandboxHost(options: CloudflareSandboxOptions = {}): Host {
  const settings = settingsOf(options);
  const { baseUrl, token } = settings;
  const requestFor = (method: HttpRequest['method'], path: string, { signal }: CallContext): HttpRequest => ({
    method,
    url: new URL(`${baseUrl}/v1/${path}`),
    token,
    signal,
  });
  const at = (id: string): string => `sandboxes/${encodeURIComponent(id)}`;
  const fileAt = (id: string, path: string): string => `${at(id)}/file?${new URLSearchParams({ path })}`;
  const doneFor = (id: string): z.ZodType => z.object({ name: z.literal(id) });

  async function deployment(context: CallContext): Promise<Deployment> {
    return bodyOf(await send(requestFor('GET', 'deployment', context)), deploymentSchema);
  }

  async function inspect(id: string, context: CallContext): Promise<Resource | null> {
    const reply = await send(requestFor('GET', at(id), context));
    return says(reply, 'no-such-sandbox') ? null : resourceOf(bodyOf(reply, shownSchema));
  }

  const provider: Provider = {
    scope: baseUrl,
    idempotentCreate: true,
    createWindowMs: CREATE_WINDOW_MS,
    instance: async (context) => `Cloudflare Worker ${(await deployment(context)).instance.slice(0, 16)}`,
    check: (params) => void containerOf(settings, params),

    async create({ name, labels, idempotencyKey: key, expiresAt }, context) {
      const { image, size, internet } = containerOf(settings, context.params);
      const dueAt = performance.now() + START_WITHIN_MS;
      const { now } = await deployment(context).catch((error: unknown) => {
        // However this read fails, the create has not been sent.
        const isUnsorted = error instanceof ProviderError && error.kind === 'unknown';
        throw isUnsorted ? new ProviderError('try-later', error.message) : error;
      });
      const startBy = Math.floor(now + dueAt - performance.now());
      const body = { key, labels: { ...labels }, expiresAt, startBy, image, size, internet } satisfies CreateRequest;
      bodyOf(await send({ ...requestFor('PUT', at(name), context), body }), doneFor(name));
      return { id: name };
    },
    inspect,
    async list({ name, labels: { owner } }, cursor, context) {
      if (name !== undefined) {
        const found = await inspect(name, context);
        return { resources: found ? [found] : [], next: null, complete: true };
      }
      const query = new URLSearchParams({ owner, after: cursor ?? '' });
      const reply = await send(requestFor('GET', `sandboxes?${query}`, context));
      const { sandboxes, next } = bodyOf(reply, listingSchema);
      return { resources: sandboxes.map(resourceOf), next, complete: true };
    },
    async delete(id, _revision, context) {
      const reply = await send(requestFor('DELETE', at(id), context));
      if (says(reply, 'no-such-sandbox')) return 'not-found';
      bodyOf(reply, doneFor(id));
      return 'accepted';
    },
  };

  return hostFrom(provider, {
    user: (params) => containerOf(settings, params).user,
    async run(id, argv, context) {
      const reply = await send({ ...requestFor('POST', `${at(id)}/exec`, context), body: { argv } });
      const { exitCode, stdout, stderr } = bodyOf(reply, execSchema);
      return { exitCode, stdout: Buffer.from(stdout, 'base64'), stderr: Buffer.from(stderr, 'base64') };
    },
    async upload(id, path, bytes, context) {
      bodyOf(await send({ ...requestFor('PUT', fileAt(id, path), context), body: await buffer(bytes) }), doneFor(id));
    },
    async download(id, path, context) {
      const reply = await open(requestFor('GET', fileAt(id, path), context));
      if (reply.status >= 300) throw failureOf(reply);
      return reply.bytes;
    },
  });
}
