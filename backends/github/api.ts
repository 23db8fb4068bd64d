import * as z from 'zod';
import { ProviderError } from '../../events/errors.js';
import type { Json } from '../../events/resource.js';
import {
  baseUrlSchema,
  type HttpReply,
  type HttpRequest,
  retryAfterMs,
  send,
  statusFailure,
  type Token,
  tokenSchema,
  untilMs,
} from '../http.js';

/** GitHub asks for at least this long a wait after a rate limit that names no time. */
const RATE_LIMIT_WAIT_MS = 60_000;
const MAX_MESSAGE_CHARS = 500;

const HEADERS = {
  accept: 'application/vnd.github+json',
  'user-agent': 'closeout',
  'x-github-api-version': '2022-11-28',
};

const ADVICE: Readonly<Record<number, string>> = {
  401: 'Check that the token is right and has not expired.',
  403: "Check the token's permissions.",
  404: "GitHub also says this when permission is missing. Check the name, the base URL and the token's permissions.",
};

/** How to reach GitHub. */
export interface GithubOptions {
  /** A token, or a function that gives the current one, such as an app's. The function is called for each request. */
  readonly token: Token;
  /** Default `https://api.github.com`. For Enterprise Server, `https://HOSTNAME/api/v3`. */
  readonly baseUrl?: string;
  /** How long a new resource may be invisible to reads. GitHub states no bound. Default 5 seconds. */
  readonly readLagMs?: number;
}

export const connectionShape = {
  token: tokenSchema,
  baseUrl: baseUrlSchema.prefault('https://api.github.com'),
  readLagMs: z.int().min(0).default(5000),
};

/** GitHub ignores case in names, so two spellings of one repository must give one scope. */
function nameSchema(pattern: RegExp, error: string): z.ZodString {
  return z.string({ error }).regex(pattern, error).toLowerCase();
}

export const repositorySchema = nameSchema(/^[\w-]+\/(?!\.\.?$)[\w.-]+$/, 'must be written as OWNER/NAME');
export const organizationSchema = nameSchema(/^[\w-]+$/, "must be an organisation's login");

export interface GithubCall {
  readonly method: HttpRequest['method'];
  readonly url: string;
  readonly token: Token;
  readonly body?: Json;
  readonly signal: AbortSignal;
}

/** Sends one request. It gives a reply whose status is expected, and throws a `ProviderError` for any other. */
export async function callGithub(call: GithubCall, expected: readonly number[]): Promise<HttpReply> {
  const reply = await send({ ...call, url: new URL(call.url), headers: HEADERS });
  if (expected.includes(reply.status)) return reply;
  const { status, headers } = reply;
  const message = describe(reply);
  const askedMs = retryAfterMs(headers);
  const exhausted = headers.get('x-ratelimit-remaining') === '0';
  // A secondary limit may come with no header at all, and then only its text tells it from a denial.
  if (status === 429 || (status === 403 && (exhausted || askedMs !== undefined || /rate limit/i.test(message)))) {
    const resetMs = exhausted ? untilMs(Number(headers.get('x-ratelimit-reset') ?? NaN) * 1000, headers) : undefined;
    const waitsMs = [askedMs, resetMs].filter((ms) => ms !== undefined);
    const waitMs = waitsMs.length > 0 ? Math.max(...waitsMs) : RATE_LIMIT_WAIT_MS;
    throw new ProviderError('try-later', message, { retryAfterMs: waitMs });
  }
  throw statusFailure(reply, `${message} ${ADVICE[status] ?? ''}`.trim());
}

const errorSchema = z.object({
  message: z.string(),
  errors: z.array(z.union([z.string(), z.object({ message: z.string() }).transform((e) => e.message)])).catch([]),
});

/** A failed reply as a sentence, with GitHub's own words where it sent any. */
export function describe(reply: HttpReply): string {
  const { data } = errorSchema.safeParse(reply.json);
  const said = data ? `: ${[data.message, ...data.errors].join('; ').slice(0, MAX_MESSAGE_CHARS)}` : '';
  return `${reply.summary}${said}`.replace(/\.?$/, '.');
}
