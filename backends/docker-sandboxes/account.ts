import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import {
  type HttpReply,
  type HttpRequest,
  jsonOf,
  parseReply,
  resolveToken,
  send,
  statusFailure,
  type Token,
} from '../http.js';
import type { Login } from './settings.js';

/** The claims by which Docker's own command line knows whose access token it has. */
const claims = z.object({
  sub: z.string().optional(),
  'https://hub.docker.com': z.object({ uuid: z.string().optional() }).optional(),
});

/** One Docker account: who it is, and requests in its name. */
export interface Account {
  name(signal: AbortSignal): Promise<string>;
  send(request: Omit<HttpRequest, 'token'>): Promise<HttpReply>;
}

/** The account that an access token names. The API checks the signature, whenever it answers to that token. */
function holderOf(token: string): string | undefined {
  const { data } = claims.safeParse(jsonOf(`${Buffer.from(token.split('.')[1] ?? '', 'base64url')}`));
  return data?.['https://hub.docker.com']?.uuid || data?.sub;
}

/** Exchanges a personal access token for an access token. No answer is quoted, since it could echo the secret. */
async function signIn({ username, secret, hubUrl }: Login, signal: AbortSignal): Promise<string> {
  try {
    const url = new URL(`${hubUrl}/v2/auth/token`);
    const reply = await send({ method: 'POST', url, token: null, body: { identifier: username, secret }, signal });
    if (reply.status < 300) return parseReply(reply, z.object({ access_token: z.string().min(1) })).access_token;
    const advice = reply.status === 401 ? ' Check DOCKER_ID and DOCKER_PAT.' : '';
    throw statusFailure(reply, `The sign-in to Docker failed: ${reply.summary}.${advice}`);
  } catch (cause) {
    // Whatever became of the sign-in, the request that needed it has not been sent.
    if (cause instanceof ProviderError && cause.kind !== 'unknown') throw cause;
    throw new ProviderError('try-later', messageOf(cause), { cause });
  }
}

export function accountOf(credential: Token | Login): Account {
  if (typeof credential !== 'object') {
    return {
      name: async () => `Docker account ${holderOf(await resolveToken(credential)) ?? 'with no name'}`,
      send: (request) => send({ ...request, token: credential }),
    };
  }
  let kept: string | undefined;
  const renewed = async (signal: AbortSignal): Promise<string> => {
    kept = await signIn(credential, signal);
    return kept;
  };
  return {
    name: async (signal) => `Docker account ${holderOf(kept ?? (await renewed(signal))) ?? credential.username}`,
    async send(request) {
      // An access token is used until the API turns it down, which no clock here can foretell as well.
      const reply = kept === undefined ? undefined : await send({ ...request, token: kept });
      if (reply !== undefined && reply.status !== 401) return reply;
      return send({ ...request, token: await renewed(request.signal) });
    },
  };
}
