import { statSync } from 'node:fs';
import { dirname, isAbsolute, resolve } from 'node:path';
import type { Pin } from '../../events/report.js';
import type { Params } from '../../events/resource.js';
import { refuse } from '../checks.js';
import { type Mount, mountsOf } from '../mounts.js';
import type { User } from '../supervisor/messages.js';

/** Options of `localHost`. A request's params can add `isolate`, `network` and `user`, but never lift them. */
export interface LocalHostOptions {
  /** The folder that holds the hosts. Default: `sandboxes` in the state folder. */
  readonly root?: string;
  /** Runs tasks under bubblewrap, on Linux. */
  readonly isolate?: boolean;
  /** `none` leaves an isolated task only a loopback interface of its own. Default `host`. */
  readonly network?: 'host' | 'none';
  /** More paths that an isolated task may read, such as a toolchain in the home folder. */
  readonly readOnly?: readonly string[];
  /** What an isolated task sees beside its own folders, each as `SOURCE:TARGET[:ro]` or as an object. */
  readonly mounts?: readonly (string | Mount)[];
  /** Runs tasks as this account. The controller must be root. */
  readonly user?: { readonly uid: number; readonly gid: number };
  /** What the handshake calls this machine. Default: `local-` and then the platform and architecture. */
  readonly runtimeId?: string;
  /** Tool versions and asset digests that every task on this host depends on. */
  readonly pin?: Pin;
}

export const hostOptionNames = [
  'root',
  'isolate',
  'network',
  'readOnly',
  'mounts',
  'user',
  'runtimeId',
  'pin',
] as const;

/** How one task is confined. */
export interface Settings {
  readonly isolate: boolean;
  readonly network: 'host' | 'none';
  readonly readOnly: readonly string[];
  readonly mounts: readonly Required<Mount>[];
  readonly user: User | null;
}

export function settingsOf(options: LocalHostOptions, params: Params): Settings {
  const { isolate = false, network = 'host', user = options.user ?? null, mounts, ...rest } = params;
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) {
    refuse(`The local host has no param "${unknown}". It takes isolate, network, user and mounts.`);
  }
  if (typeof isolate !== 'boolean' || typeof (options.isolate ?? false) !== 'boolean') {
    refuse('The local host\'s "isolate" must be true or false.');
  }
  if ([network, options.network ?? 'host'].some((value) => value !== 'host' && value !== 'none')) {
    refuse('The local host\'s "network" must be "host" or "none".');
  }
  if (user !== null && !isUser(user)) refuse('The local host\'s "user" must be { uid, gid }, both whole numbers.');
  if (options.user && (user?.uid !== options.user.uid || user.gid !== options.user.gid)) {
    refuse(`This host runs every task as user ${options.user.uid}. Leave "user" out of the request.`);
  }
  const isSelf = user?.uid === process.getuid?.() && user?.gid === process.getgid?.();
  const settings: Settings = {
    isolate: isolate || options.isolate === true,
    network: network === 'none' || options.network === 'none' ? 'none' : 'host',
    readOnly: (options.readOnly ?? []).map((path) => resolve(path)),
    mounts: mountsOf(options.mounts, mounts),
    user: isSelf ? null : user,
  };
  if (settings.network === 'none' && !settings.isolate) {
    refuse('A local task can lose its network only if it is isolated. Add --isolate, or { isolate: true }.');
  }
  if (settings.mounts.length > 0 && !settings.isolate) {
    refuse('A local task can have mounts only if it is isolated. Add --isolate, or { isolate: true }.');
  }
  if (options.isolate && mountsOf(mounts).length > 0) {
    refuse(
      'This host isolates every task, so a request cannot show it more. Put the mount in the host\'s "mounts" option.',
    );
  }
  for (const { source, target } of settings.mounts) {
    if (!isAbsolute(source)) refuse(`Cannot mount ${source}. Give its absolute path.`);
    if (target === '/tmp') refuse("Cannot mount at /tmp, which is the task's own TMPDIR. Choose a folder inside it.");
  }
  if (settings.user && process.getuid?.() !== 0) refuse('Only root can run a task as another user.');
  return settings;
}

/** A task that is not isolated reaches its workspace by the real path. */
export function checkUserCanReach(root: string, { uid, gid }: User): void {
  for (let folder = root; folder !== dirname(folder); folder = dirname(folder)) {
    const stats = statSync(folder, { throwIfNoEntry: false });
    // The state folder is private from the moment that closeout makes it.
    const isOpen = stats
      ? stats.mode & (stats.uid === uid ? 0o100 : stats.gid === gid ? 0o010 : 0o001)
      : folder === root;
    if (!isOpen) refuse(`User ${uid} cannot enter ${folder}. Isolate the task, or choose a root that it can reach.`);
  }
}

function isUser(value: unknown): value is User {
  const { uid, gid, ...rest } = Object(value);
  return (
    Object.keys(rest).length === 0 && [uid, gid].every((id) => Number.isInteger(id) && id >= 0 && id < 2 ** 32 - 1)
  );
}
