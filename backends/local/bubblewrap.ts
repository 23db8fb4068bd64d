import { execFile } from 'node:child_process';
import { existsSync, lstatSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ProviderError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { isWithin } from '../file-patterns.js';
import { checkSource, type Mount, TASK_HOME } from '../mounts.js';
import { stateHome } from '../state-home.js';
import { controlFiles } from '../supervisor/control-folder.js';
import { layoutOf } from './layout.js';
import { findProgram, requirePerl } from './programs.js';
import { realPath } from './root.js';
import type { Settings } from './settings.js';
import { findToolchains } from './toolchains.js';

/** Only these are shown. `/run` and `/var` hold sockets, which a read-only mount would not protect. */
const SYSTEM = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32', '/etc', '/opt', '/sys', '/nix/store'];

/** Where an isolated task finds its folders. */
export const INSIDE = {
  workspace: '/closeout/work',
  home: TASK_HOME,
  tmp: '/tmp',
  secrets: '/closeout/secrets',
  pipes: '/closeout/pipes',
} as const;

export const NODE_TOOLS = ['node', 'npm', 'npx', 'corepack'];

/** What an isolated task sees of this machine. */
interface SystemView {
  /** The private folders that lie inside the system's, and so have to be covered. */
  readonly covered: readonly string[];
  /** What is shown beside the system's folders. */
  readonly extras: readonly string[];
  isShown(path: string): boolean;
}

export function systemView(root: string, readOnly: readonly string[]): SystemView {
  const hidden = [homedir(), stateHome(), root].map(realPath).filter((path) => existsSync(path));
  const covered = hidden.filter((path) => SYSTEM.some((folder) => path !== folder && isWithin(path, folder)));
  const isSystem = (path: string): boolean =>
    SYSTEM.some((folder) => isWithin(path, folder)) && !covered.some((folder) => isWithin(path, folder));
  const tools = findToolchains().paths.filter((path) => !hidden.some((folder) => isWithin(folder, realPath(path))));
  // Bubblewrap cannot mount over a link, and a version manager's folders hold some.
  const asked = readOnly.map((path) => (tools.some((folder) => isWithin(path, folder)) ? realPath(path) : path));
  // Under systemd the resolver's file is a link into /run.
  const extras = [realPath('/etc/resolv.conf'), ...tools, ...asked].filter((path) => !isSystem(path));
  return { covered, extras, isShown: (path) => isSystem(path) || extras.some((folder) => isWithin(path, folder)) };
}

/** The command that puts a program into the sandbox of this host. */
export function sandboxCommand(id: string, settings: Settings, assets: readonly string[]): string[] {
  const layout = layoutOf(id);
  return [
    ...baseCommand(settings),
    ...viewArguments(systemView(dirname(id), [...settings.readOnly, ...assets]), ['--bind', layout.tmp, INSIDE.tmp]),
    ...['--dir', dirname(INSIDE.workspace)],
    ...['--bind', layout.workspace, INSIDE.workspace],
    ...['--bind', layout.home, INSIDE.home],
    ...['--ro-bind', layout.secrets, INSIDE.secrets],
    ...['--ro-bind', controlFiles(layout.control).pipes, INSIDE.pipes],
    ...settings.mounts.flatMap(mountArguments),
    ...['--remount-ro', '/', '--chdir', '/', '--'],
  ];
}

/** Starts an empty sandbox, since a system can have bubblewrap and still forbid the namespaces that it needs. */
export async function checkSandbox(root: string, settings: Settings): Promise<void> {
  for (const mount of settings.mounts) checkSource(mount, root);
  const base = baseCommand(settings);
  const advice = 'Allow it to make user namespaces, or use the docker backend.';
  await trySandbox(base, (reason) => `bubblewrap cannot make a sandbox here (${reason}). ${advice}`);
  if (settings.mounts.length === 0) return;
  const view = viewArguments(systemView(root, settings.readOnly), ['--tmpfs', INSIDE.tmp]);
  const rule = "A target inside the system's read-only folders must exist there. Choose another, such as /cache.";
  await trySandbox(
    [...base, ...view, ...settings.mounts.flatMap(mountArguments)],
    (reason) => `bubblewrap cannot make the mounts (${reason}). ${rule}`,
  );
}

async function trySandbox(
  [bwrap = '', ...args]: readonly string[],
  explain: (reason: string) => string,
): Promise<void> {
  try {
    await promisify(execFile)(bwrap, [...args, '--', requirePerl(), '-e', '1'], { env: {}, timeout: 30_000 });
  } catch (error) {
    throw new ProviderError('refused', explain((error as { stderr?: string }).stderr?.trim() || messageOf(error)));
  }
}

/** `tmp` mounts the task's /tmp, which must come before whatever is shown inside it. */
function viewArguments({ covered, extras, isShown }: SystemView, tmp: readonly string[]): string[] {
  return [
    ...covered.flatMap((path) => ['--tmpfs', path]),
    ...tmp,
    ...extras.flatMap(readOnlyMount),
    ...nodeMounts(isShown),
  ];
}

/** A mount exists only inside the sandbox, so handing the host to a user and deleting it never reach the source. */
function mountArguments({ source, target, readOnly }: Mount): string[] {
  // The folders that bubblewrap makes by itself on the way to a mount are closed to a task with a user of its own.
  return ['--dir', dirname(target), readOnly ? '--ro-bind' : '--bind', source, target];
}

function baseCommand({ network, user }: Settings): string[] {
  const bwrap = findProgram('bwrap');
  if (!bwrap) {
    const advice = 'Install the "bubblewrap" package (Linux only), or use the docker backend.';
    throw new ProviderError('refused', `Isolation needs bubblewrap, and bwrap is not on the PATH. ${advice}`);
  }
  // A user namespace maps one account only. To switch to another, the runner keeps these, and the task loses them.
  const runnerCapabilities = ['SETUID', 'SETGID', 'KILL', 'DAC_OVERRIDE'].flatMap((name) => [
    '--cap-add',
    `CAP_${name}`,
  ]);
  return [
    bwrap,
    ...['--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try', '--cap-drop', 'ALL'],
    ...(user ? runnerCapabilities : ['--unshare-user']),
    ...(network === 'none' ? ['--unshare-net'] : []),
    // As process 1 the runner cannot be killed or stopped from inside, and everything inside dies with it.
    ...['--as-pid-1', '--die-with-parent', '--new-session'],
    ...SYSTEM.flatMap((path) => {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (!stats) return [];
      return stats.isSymbolicLink() ? ['--symlink', readlinkSync(path), path] : ['--ro-bind', path, path];
    }),
    ...['--proc', '/proc', '--dev', '/dev', '--chmod', '1777', '/dev/shm'],
  ];
}

function readOnlyMount(path: string): string[] {
  return existsSync(path) ? mountArguments({ source: path, target: path, readOnly: true }) : [];
}

/** Shows the Node tools on the PATH, and nothing around them, where a version manager keeps them under the home. */
function nodeMounts(isShown: (path: string) => boolean): string[] {
  const binds = new Set<string>();
  const links: string[] = [];
  for (const found of NODE_TOOLS.flatMap((name) => findProgram(name) ?? [])) {
    const real = realpathSync(found);
    binds.add(/^.*\/node_modules\/[^/]+/.exec(real)?.[0] ?? real);
    if (found.endsWith('/node')) binds.add(join(real, '../../include/node'));
    if (found !== real && !isShown(found)) links.push('--dir', dirname(found), '--symlink', real, found);
  }
  return [...[...binds].flatMap((path) => (isShown(path) ? [] : readOnlyMount(path))), ...links];
}
