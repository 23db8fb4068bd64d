import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import * as z from 'zod';
import { refuse } from './checks.js';
import { isWithin, pathPrefixes } from './file-patterns.js';
import { realPath, resolveRoot } from './local/root.js';
import { stateHome } from './state-home.js';

/** A folder or file that a task sees at another path, such as a cache or a toolchain. closeout never deletes it. */
export type Mount = {
  /** An absolute path, or for a container the name of a volume. */
  readonly source: string;
  /** An absolute path, or `~/PATH` for one in the task's home. */
  readonly target: string;
  /** Default false. */
  readonly readOnly?: boolean;
};

/** What `~` in a target stands for, under bubblewrap and in a container. */
export const TASK_HOME = '/closeout/home';

/** Staging empties closeout's folders in a host, and the kernel's hold links that lead into them. */
const RESERVED = ['/closeout', '/proc', '/sys', '/dev'];

const path = z.string().regex(/^[^\0]+$/);
const mountSchema = z.strictObject({ source: path, target: path, readOnly: z.boolean().default(false) });

/** Reads one mount, given as `SOURCE:TARGET[:ro]` or as an object. */
export function parseMount(given: unknown): Required<Mount> {
  const [match, source, target, mode] =
    (typeof given === 'string' && /^([^:]+):([^:]+)(?::(ro|rw))?$/.exec(given)) || [];
  const parsed = mountSchema.safeParse(match ? { source, target, readOnly: mode === 'ro' } : given);
  if (parsed.success) return parsed.data;
  const forms = 'SOURCE:TARGET or SOURCE:TARGET:ro, or in params { source, target, readOnly }';
  return refuse(`${JSON.stringify(given)} is not a mount. Write ${forms}.`);
}

/** The mounts of a host's options and of a request, each with its target as an absolute path in one spelling. */
export function mountsOf(...lists: readonly unknown[]): Required<Mount>[] {
  const mounts = lists
    .flatMap((list = []) =>
      Array.isArray(list) ? list : refuse('"mounts" must be a list, such as ["/cache:/cache"].'),
    )
    .map(parseMount)
    .map((mount) => ({ ...mount, target: absoluteTarget(mount.target) }));
  for (const mount of mounts) {
    // The inner one's mount point would be made in the outer one's source.
    const outer = mounts.find((other) => other !== mount && isWithin(mount.target, other.target));
    if (outer) refuse(`The mounts at ${outer.target} and ${mount.target} overlap. Give each a target of its own.`);
  }
  return mounts;
}

function absoluteTarget(given: string): string {
  const advice = "Give an absolute path such as /cache, or one in the task's home such as ~/.cache.";
  if (!/^(\/|~$|~\/)/.test(given)) refuse(`Cannot mount at ${given}, which would lie in the workspace. ${advice}`);
  const target = posix.resolve(given.replace(/^~/, TASK_HOME));
  if (target.startsWith(`${TASK_HOME}/`)) return target;
  if (target === '/' || RESERVED.some((folder) => isWithin(target, folder))) {
    refuse(`Cannot mount at ${given}, which overlaps closeout's or the kernel's own folders. ${advice}`);
  }
  return target;
}

/** The folders of the task's home on the way to its mounts, outermost first. The task must be able to write in them. */
export function homeFoldersAbove(targets: readonly string[]): string[] {
  const above = targets.flatMap((target) => pathPrefixes(posix.dirname(target).slice(1)).map((step) => `/${step}`));
  return [...new Set(above)].filter((folder) => isWithin(folder, TASK_HOME));
}

/** Refuses a source on this machine that is missing, or through which a task could change closeout's own records. */
export function checkSource({ source, readOnly }: Required<Mount>, root = resolveRoot(undefined)): void {
  if (!existsSync(source)) refuse(`Cannot mount ${source}, which does not exist. Make it first, or correct the path.`);
  if (readOnly) return;
  const real = realPath(source);
  const state = [realPath(stateHome()), root].find((folder) => real === '/' || isWithin(folder, real));
  if (state !== undefined || isWithin(real, root)) {
    const advice = 'Mount a narrower folder, or add :ro.';
    refuse(`Cannot mount ${source} for writing, since it overlaps closeout's state in ${state ?? root}. ${advice}`);
  }
}
