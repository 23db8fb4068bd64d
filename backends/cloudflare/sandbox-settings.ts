import * as z from 'zod';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import { baseUrlSchema, parseSettings, type Token, tokenSchema } from '../http.js';
import type { CreateRequest, Size } from './worker/protocol.js';

/** The options of `cloudflareSandboxHost`. A request's host params can set the last four too. */
export interface CloudflareSandboxOptions {
  /** The address of the deployed Worker. Default: `CLOSEOUT_CLOUDFLARE_URL`. */
  readonly baseUrl?: string;
  /** The Worker's own secret, or a function that gives it. Default: `CLOSEOUT_CLOUDFLARE_TOKEN`. */
  readonly token?: Token;
  /** A name among the `images` of the Worker's config. Default `cloudflare/debian-trixie`. */
  readonly image?: string;
  /** Cloudflare's instance type. Default `standard-1`. */
  readonly size?: 'lite' | 'standard-1' | 'standard-2' | 'standard-3' | 'standard-4';
  /** Default `internet`. */
  readonly network?: 'internet' | 'none';
  /** The task's user in the image. Default `nobody`. */
  readonly user?: string;
}

/** Cloudflare's instance types, smallest first. */
const sizes: readonly { readonly name: Size; readonly cpus: number; readonly memoryGib: number }[] = [
  { name: 'lite', cpus: 1 / 16, memoryGib: 0.25 },
  { name: 'standard-1', cpus: 0.5, memoryGib: 4 },
  { name: 'standard-2', cpus: 1, memoryGib: 6 },
  { name: 'standard-3', cpus: 2, memoryGib: 8 },
  { name: 'standard-4', cpus: 4, memoryGib: 12 },
];
const DEFAULT_SIZE = 'standard-1';
const sizeNames = sizes.map(({ name }) => name);

const containerShape = {
  image: z.string({ error: "must be the name of an image in the Worker's config" }).min(1).optional(),
  size: z.enum(sizeNames, `must be one of ${sizeNames.join(', ')}`).optional(),
  network: z.enum(['internet', 'none'], 'must be internet or none').optional(),
  user: z.string({ error: "must be a user's name" }).min(1).optional(),
};
const optionsSchema = z.object({ baseUrl: baseUrlSchema, token: tokenSchema, ...containerShape });
const paramsSchema = z.object({
  ...containerShape,
  cpus: z.number({ error: 'must be a number above 0' }).positive().optional(),
  memoryBytes: z.int({ error: 'must be a number of bytes' }).positive().optional(),
});

export type Settings = z.output<typeof optionsSchema>;

export function settingsOf(options: CloudflareSandboxOptions): Settings {
  refuseUnknown('cloudflareSandboxHost', options, optionsSchema.keyof().options);
  const { baseUrl = process.env.CLOSEOUT_CLOUDFLARE_URL?.trim(), token = process.env.CLOSEOUT_CLOUDFLARE_TOKEN } =
    options;
  const missing = [
    ...(baseUrl ? [] : ["CLOSEOUT_CLOUDFLARE_URL to the address of closeout's Worker"]),
    ...(token ? [] : ["CLOSEOUT_CLOUDFLARE_TOKEN to the Worker's secret"]),
  ];
  if (missing.length > 0) throw badRequest(`Set ${missing.join(', and ')}. docs/cloudflare.md says how to deploy it.`);
  return parseSettings('options for cloudflareSandboxHost', optionsSchema, { ...options, baseUrl, token });
}

/** The smallest type that has as much as is asked for. What is not asked for is at least the default's. */
function sizeFor(cpus = 0.5, memoryBytes = 4 * 2 ** 30): Size {
  const size = sizes.find((one) => one.cpus >= cpus && one.memoryGib * 2 ** 30 >= memoryBytes);
  if (size) return size.name;
  throw badRequest("Cloudflare's largest sandbox has 4 CPUs and 12 GiB of memory.");
}

/** The request's params over the host's options. */
export function containerOf(
  settings: Settings,
  params: Params,
): Pick<CreateRequest, 'image' | 'size' | 'internet'> & { readonly user: string | undefined } {
  refuseUnknown('The Cloudflare host', params, paramsSchema.keyof().options);
  const { cpus, memoryBytes, ...given } = parseSettings('params for the Cloudflare host', paramsSchema, params);
  const isMeasured = cpus !== undefined || memoryBytes !== undefined;
  if (isMeasured && given.size) throw badRequest('Give the Cloudflare host a size, or CPUs and memory, but not both.');
  return {
    image: given.image ?? settings.image ?? 'cloudflare/debian-trixie',
    size: isMeasured ? sizeFor(cpus, memoryBytes) : (given.size ?? settings.size ?? DEFAULT_SIZE),
    internet: (given.network ?? settings.network) !== 'none',
    user: given.user ?? settings.user,
  };
}
