import { z } from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Snapshot } from '../../events/resource.js';
import { type HttpReply, parseReply, send, statusFailure, type Token } from '../http.js';

const SECRETS_CHANGED = 10220;
const MAX_MESSAGE_CHARS = 500;

/** One Worker's deployments, and the means to call them. */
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
const failureSchema = z.object({ errors: z.array(z.object({ code: z.number(), message: z.string() })) });

/** The latest deployments. The first is the one that serves traffic. */
export async function listDeployments({ url, token, signal }: Endpoint): Promise<readonly Deployment[]> {
  const reply = await send({ method: 'GET', url: new URL(url), token, signal });
  if (reply.status >= 300) throw failureOf(reply);
  return parseReply(reply, listingSchema).result.deployments;
}

export async function deploy({ url, token, signal }: Endpoint, deployment: Deployment, force: boolean): Promise<void> {
  const body = {
    strategy: 'percentage',
    versions: deployment.versions.map(({ id, percentage }) => ({ version_id: id, percentage })),
    annotations: { 'workers/message': deployment.message },
  };
  const reply = await send({ method: 'POST', url: new URL(force ? `${url}?force=true` : url), token, body, signal });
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
