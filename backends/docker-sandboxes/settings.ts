import * as z from 'zod';
import { badRequest, refuseUnknown } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import { baseUrlSchema, parseSettings, type Token, tokenSchema } from '../http.js';

/** Options of `dockerSandboxHost`. A request's host params can replace `image`, `cpus`, `memoryBytes` and `user`. */
export interface DockerSandboxHostOptions {
  /** Your Docker ID. Default `DOCKER_ID`. */
  readonly username?: string;
  /** A personal access token with the scope `sandbox:use`. Default `DOCKER_PAT`. */
  readonly personalAccessToken?: string;
  /** An access token that the API itself accepts, in place of those two. Default `DOCKER_SANDBOXES_TOKEN`. */
  readonly token?: Token;
  /** Default `DOCKER_SANDBOXES_URL`, or else `https://connect.docker.com/sandboxes`. */
  readonly baseUrl?: string;
  /** Where the personal access token is exchanged. Default `DOCKER_SANDBOXES_HUB_URL`, or else `https://hub.docker.com`. */
  readonly hubUrl?: string;
  /** An image in a registry. Default `ubuntu:24.04`. */
  readonly image?: string;
  /** The sandbox gets the smallest size that has this many CPUs and `memoryBytes`. With neither, it has 2 CPUs and 4 GiB. */
  readonly cpus?: number;
  readonly memoryBytes?: number;
  /** Denies all traffic from the sandbox. By default the account's policy applies. */
  readonly network?: 'none';
  /** The task's user in the image. Default `nobody`. */
  readonly user?: string;
}

const CPU_COUNTS = [1, 2, 4, 8, 16];
const MIB_PER_CPU = 2048;

const login = z.object({ username: z.string().trim().min(1), secret: z.string().trim().min(1), hubUrl: baseUrlSchema });
export type Login = z.infer<typeof login>;

const choices = z.object({
  image: z.string().min(1).default('ubuntu:24.04'),
  cpus: z.number().positive().optional(),
  memoryBytes: z.number().positive().optional(),
  network: z.literal('none', 'can only be "none"').optional(),
  user: z.coerce.string().min(1).optional(),
});
const choiceNames = choices.keyof().options;

/** What one sandbox is made of. */
export interface Choices extends Pick<z.infer<typeof choices>, 'image' | 'network' | 'user'> {
  readonly cpus: number;
  readonly memoryMib: number;
}

export function choicesOf(options: DockerSandboxHostOptions, params: Params): Choices {
  refuseUnknown('A request to Docker Sandboxes', params, choiceNames);
  const given = { ...options, ...params };
  const { cpus, memoryBytes, ...rest } = parseSettings('settings for Docker Sandboxes', choices, given);
  const least = Math.max(cpus ?? 0, (memoryBytes ?? 0) / 2 ** 20 / MIB_PER_CPU) || 2;
  const count = CPU_COUNTS.find((offered) => offered >= least);
  if (count === undefined) throw badRequest('The largest size of Docker Sandboxes has 16 CPUs and 32 GiB of memory.');
  return { ...rest, cpus: count, memoryMib: count * MIB_PER_CPU };
}

/** The API's address, and the way into the account. The options come before the environment. */
export function accessOf(options: DockerSandboxHostOptions): { baseUrl: string; credential: Token | Login } {
  const accessNames = ['username', 'personalAccessToken', 'token', 'baseUrl', 'hubUrl'] as const;
  refuseUnknown('dockerSandboxHost', options, [...accessNames, ...choiceNames]);
  const { env } = process;
  const address = options.baseUrl ?? (env.DOCKER_SANDBOXES_URL || 'https://connect.docker.com/sandboxes');
  const baseUrl = parseSettings('baseUrl or DOCKER_SANDBOXES_URL', baseUrlSchema, address);
  const token = options.token ?? (options.personalAccessToken ? undefined : env.DOCKER_SANDBOXES_TOKEN || undefined);
  if (token !== undefined) return { baseUrl, credential: parseSettings('token', tokenSchema, token) };

  const username = options.username ?? env.DOCKER_ID;
  const secret = options.personalAccessToken ?? env.DOCKER_PAT;
  if (!username || !secret) {
    throw badRequest(
      'Docker Sandboxes needs your Docker ID in DOCKER_ID, and a personal access token with the scope sandbox:use in DOCKER_PAT.',
    );
  }
  const hubUrl = options.hubUrl ?? (env.DOCKER_SANDBOXES_HUB_URL || 'https://hub.docker.com');
  return { baseUrl, credential: parseSettings('sign-in to Docker', login, { username, secret, hubUrl }) };
}
