import * as z from 'zod';
import { CloseoutError } from '../../events/errors.js';
import type { Params } from '../../events/resource.js';
import { type Mount, mountsOf } from '../mounts.js';
import { checkNames } from './mounts.js';

/** How a container is made. A request gives these as its host params. */
export interface ContainerSettings {
  /** A Linux image with `/bin/sh`. It is pulled if the engine lacks it. */
  readonly image?: string;
  /** The limit for memory and swap together. None by default. */
  readonly memoryBytes?: number;
  /** How many CPUs' worth of time, such as 1.5. No limit by default. */
  readonly cpus?: number;
  /** `none`, or the name of a network. By default the engine's own. */
  readonly network?: string;
  /** `name`, `uid` or `uid:gid`. By default the image's. */
  readonly user?: string;
  /** Folders, files and volumes to show, each as `SOURCE:TARGET[:ro]` or as an object. A request's add to the host's. */
  readonly mounts?: readonly (string | Mount)[];
}

export interface Settings extends ContainerSettings {
  readonly image: string;
  readonly mounts: readonly Required<Mount>[];
  /** Turns `no-new-privileges` off. It has no default among the host's options, so that the run's log shows it. */
  readonly allowNewPrivileges?: boolean;
}

const MIN_MEMORY_BYTES = 6 * 2 ** 20;

const schema = z.strictObject({
  image: z
    .string('name an image, with --image or the "image" option')
    .regex(/^(?!.*(\.\.|\/\/))[a-zA-Z0-9][\w.:/@+-]*$/, 'must be an image name, such as node:22'),
  memoryBytes: z.int().min(MIN_MEMORY_BYTES, 'must be at least 6 MiB, given in bytes').optional(),
  cpus: z.number().min(0.01).optional(),
  network: z.string().min(1).optional(),
  user: z.string().min(1).optional(),
  mounts: z.unknown().optional(),
  allowNewPrivileges: z.boolean().optional(),
});

/** The request's params over the host's defaults. */
export function settingsOf(defaults: ContainerSettings, params: Params): Settings {
  const { image, memoryBytes, cpus, network, user } = defaults;
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  const parsed = schema.safeParse({ image, memoryBytes, cpus, network, user, ...Object.fromEntries(given) });
  if (parsed.success) {
    const mounts = mountsOf(defaults.mounts, parsed.data.mounts);
    mounts.forEach(checkNames);
    return { ...parsed.data, mounts };
  }
  const problems = parsed.error.issues.map((issue) =>
    issue.code === 'unrecognized_keys'
      ? `${issue.keys.join(', ')}: unknown; the params are ${Object.keys(schema.shape).join(', ')}`
      : `${issue.path.join('.')}: ${issue.message}`,
  );
  throw new CloseoutError('bad-request', `The container's settings are wrong. ${problems.join('. ')}.`);
}
