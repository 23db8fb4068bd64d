import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Snapshot } from '../../events/resource.js';
import { type HttpReply, parseReply, send, statusFailure, type Token } from '../http.js';

const SECRETS_CHANGED = 10220;
const MAX_MESSAGE_CHARS = 500;

/** One Worker's URL, and the means to call it. */
export interface Endpoint {
  readonly url: string;
  readonly token: Token;
  readonly signal: AbortSignal;
}

export interface Deployment {
  readonly versions: Snapshot['versions'];
  /** Its `workers/message` annotation. */
  readonly message: string;
}

const deploymentSchema = z
  .object({
    versions: z.array(z.object({ version_id: z.string(), percentage: z.number() })),
    annotations: z.object({ 'workers/message': z.string().nullish() }).nullish(),
  })
  .transform(
    ({ versions, annotations }): Deployment => ({
      versions: versions.map(({ version_id, percentage }) => ({ id: version_id, percentage })),
      message: annotations?.['workers/message'] ?? '',
    }),
  );

const successSchema = z.object({ success: z.literal(true) });
const listingSchema = successSchema.extend({ result: z.object({ deployments: z.array(deploymentSchema) }) });
const versionsSchema = successSchema.extend({ result: z.object({ items: z.array(z.object({ id: z.string() })) }) });
const failureSchema = z.object({ errors: z.array(z.object({ code: z.number(), message: z.string() })) });

/** The latest deployments. The first is the one that serves traffic. */
export async function listDeployments(endpoint: Endpoint): Promise<readonly Deployment[]> {
  return (await read(endpoint, 'deployments', listingSchema)).result.deployments;
}

/** The ids of all the versions that can still be deployed, newest first. With this filter, the API has no pages. */
export async function listDeployable(endpoint: Endpoint): Promise<readonly string[]> {
  return (await read(endpoint, 'versions?deployable=true', versionsSchema)).result.items.map(({ id }) => id);
}

async function read<Schema extends z.ZodType>(
  { url, token, signal }: Endpoint,
  path: string,
  schema: Schema,
): Promise<z.output<Schema>> {
  try {
    const reply = await send({ method: 'GET', url: new URL(`${url}/${path}`), token, signal });
    if (reply.status >= 300) throw failureOf(reply);
    return parseReply(reply, schema);
  } catch (error) {
    // However a read fails, the write that was to follow it has not been sent.
    if (!(error instanceof ProviderError) || error.kind !== 'unknown') throw error;
    throw new ProviderError('try-later', error.message);
  }
}

export async function deploy({ url, token, signal }: Endpoint, deployment: Deployment, force: boolean): Promise<void> {
  const body = {
    strategy: 'percentage',
    versions: deployment.versions.map(({ id, percentage }) => ({ version_id: id, percentage })),
    annotations: { 'workers/message': deployment.message },
  };
  const target = new URL(`${url}/deployments${force ? '?force=true' : ''}`);
  const reply = await send({ method: 'POST', url: target, token, body, signal });
  if (reply.status >= 300) throw failureOf(reply);
  parseReply(reply, successSchema);
}

function failureOf(reply: HttpReply): ProviderError {
  const errors = failureSchema.safeParse(reply.json).data?.errors ?? [];
  const said = errors.map(({ code, message }) => `${message} (error ${code})`).join('; ');
  const message = `${reply.summary}${said && `: ${said.slice(0, MAX_MESSAGE_CHARS)}`}.`;
  if (errors.some(({ code }) => code === SECRETS_CHANGED)) {
    const advice = 'That version would bring back older secrets. Check them, then deploy it by hand.';
    return new ProviderError('refused', `${message} ${advice}`, { resourceOnly: true });
  }
  const denied = [401, 403, 404].includes(reply.status);
  const advice = " Check the account id, the Worker's name, and that the token may edit Workers scripts.";
  return statusFailure(reply, denied ? message + advice : message);
}
