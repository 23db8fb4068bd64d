import * as z from 'zod';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import { baseUrlSchema, parseSettings, type Token, tokenSchema } from '../http.js';

/** Options of `e2bHost`. A request's host params can replace `template` and `user`. */
export interface E2bHostOptions {
  /** An API key. Default `E2B_API_KEY`. */
  readonly token?: Token;
  /** The key's team, so that any of its keys can take a run over. Default `E2B_TEAM_ID`. Without it, only the same key can. */
  readonly teamId?: string;
  /** Default `E2B_API_URL`, or else `https://api.` and `E2B_DOMAIN` or `e2b.app`. */
  readonly baseUrl?: string;
  /** One address for the commands and files of all sandboxes. Default `E2B_SANDBOX_URL`, unless `baseUrl` is given. */
  readonly sandboxUrl?: string;
  /** A template's name or id. It also sets the size. Default `base`. */
  readonly template?: string;
  /** Denies the sandbox the internet. */
  readonly network?: 'none';
  /** The task's user in the template. Default `nobody`. */
  readonly user?: string;
}

/** E2B's own domains, which serve all sandboxes under one name. */
const SHARED_DOMAINS = ['e2b.app', 'e2b.dev', 'e2b.pro'];
export const ENVD_PORT = 49983;

const choices = z.object({
  template: z.string().min(1).default('base'),
  network: z.literal('none', 'can only be "none"').optional(),
  user: z.coerce.string().min(1).optional(),
});
const choiceNames = choices.keyof().options;
export type Choices = z.infer<typeof choices>;

/** What one sandbox is made of. The param `image` is the template too, since that is what `--image` sets. */
export function choicesOf(options: E2bHostOptions, { image, ...params }: Params): Choices {
  if ('cpus' in params || 'memoryBytes' in params) {
    throw badRequest('At E2B the template sets the CPUs and the memory. Choose one with --image TEMPLATE.');
  }
  if (image !== undefined && 'template' in params) throw badRequest('Give E2B an image or a template, and not both.');
  refuseUnknown('A request to E2B', params, choiceNames);
  return parseSettings('settings for E2B', choices, { ...options, template: image ?? options.template, ...params });
}

export interface Access {
  readonly baseUrl: string;
  readonly token: Token;
  readonly teamId: string | undefined;
  /** Where a sandbox's daemon answers, given the domain that the API has named for it, if any. */
  envdUrl(id: string, named?: string | null): string;
}

/** The addresses, and the way into the team. The options come before the environment. */
export function accessOf(options: E2bHostOptions): Access {
  refuseUnknown('e2bHost', options, ['token', 'teamId', 'baseUrl', 'sandboxUrl', ...choiceNames]);
  const { env } = process;
  const token = options.token ?? env.E2B_API_KEY;
  if (!token) throw badRequest('E2B needs an API key in E2B_API_KEY.');
  const domain = env.E2B_DOMAIN || 'e2b.app';
  const address = options.baseUrl ?? (env.E2B_API_URL || `https://api.${domain}`);
  const baseUrl = parseSettings('baseUrl or E2B_API_URL', baseUrlSchema, address);
  const shared = options.sandboxUrl ?? (options.baseUrl ? undefined : env.E2B_SANDBOX_URL || undefined);
  const sandboxUrl = parseSettings('sandboxUrl or E2B_SANDBOX_URL', baseUrlSchema.optional(), shared);
  // An API at any other address is not known to have a domain of sandboxes, so it is asked itself.
  const home = [domain, ...SHARED_DOMAINS].find((name) => baseUrl === `https://api.${name}`);
  return {
    baseUrl,
    token: parseSettings('token', tokenSchema, token),
    teamId: (options.teamId ?? env.E2B_TEAM_ID)?.trim().toLowerCase() || undefined,
    envdUrl(id, named) {
      const name = named || home;
      if (sandboxUrl !== undefined || name === undefined) return sandboxUrl ?? baseUrl;
      return SHARED_DOMAINS.includes(name) ? `https://sandbox.${name}` : `https://${ENVD_PORT}-${id}.${name}`;
    },
  };
}
