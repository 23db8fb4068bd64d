import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { copyFile, mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const run = promisify(execFile);

const CONFIG = (dir: string) => `
[containers]
cgroups = "disabled"
netns = "none"
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
tmp_dir = "${dir}/tmp"
[network]
network_config_dir = "${dir}/networks"
`;

export interface ImageOptions {
  /** Dockerfile instructions, such as `USER app`. */
  changes?: string[];
  /** Text files by absolute path. They are executable. */
  files?: Record<string, string>;
  /** A shell of this machine, such as `/bin/dash`, to be the image's `/bin/sh` in place of busybox. */
  shell?: string;
}

export type TestEngine = Awaited<ReturnType<typeof startEngine>>;

/**
 * Starts a Podman of the caller's own, with one busybox image. Its containers have no network and no resource limits.
 * `registries` is the text of a registries.conf.
 */
export async function startEngine({ registries = '' } = {}) {
  const dir = await mkdtemp(join(tmpdir(), 'podman-'));
  const socketPath = join(dir, 'api.sock');
  await writeFile(join(dir, 'containers.conf'), CONFIG(dir));
  await writeFile(join(dir, 'registries.conf'), registries);
  const env = {
    ...process.env,
    CONTAINERS_CONF: join(dir, 'containers.conf'),
    CONTAINERS_REGISTRIES_CONF: join(dir, 'registries.conf'),
  };
  const flags = ['--root', join(dir, 'root'), '--runroot', join(dir, 'run'), '--storage-driver', 'vfs'];
  // crun refuses hybrid cgroups, so the service sees plain cgroup2, in a mount namespace of its own.
  const inNamespace = ['-m', '--propagation', 'private', 'sh', '-c'];
  const script = 'mount -t cgroup2 -o ro none /sys/fs/cgroup && exec podman "$@"';
  const serve = ['system', 'service', '--time', '0', `unix://${socketPath}`];

  /** Starts the service, and gives the function that ends it. */
  async function startService(): Promise<() => Promise<void>> {
    const service = spawn('unshare', [...inNamespace, script, 'sh', ...flags, ...serve], {
      env,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const exited = once(service, 'exit');
    let said = '';
    service.stderr.on('data', (bytes) => {
      said = (said + bytes).slice(-4000);
    });
    while (service.exitCode === null && !existsSync(socketPath)) await sleep(20);
    if (service.exitCode !== null) throw new Error(`Podman did not start. It needs podman, crun and root.\n${said}`);
    return async () => {
      service.kill('SIGKILL');
      await exited;
    };
  }
  let endService = await startService();

  async function restart(): Promise<void> {
    await endService();
    await rm(socketPath);
    endService = await startService();
  }

  /** One call of the Docker API, past closeout. It rejects on an error status. */
  async function api(method: string, path: string, body?: unknown) {
    const headers = { 'content-type': 'application/json' };
    const call = request({ socketPath, method, path: `/v1.41${path}`, headers, agent: false });
    call.end(body === undefined ? undefined : JSON.stringify(body));
    const [response] = (await once(call, 'response')) as [IncomingMessage];
    const answer = await text(response);
    if ((response.statusCode ?? 500) >= 400) throw new Error(`${method} ${path}: ${answer}`);
    return answer && response.headers['content-type']?.includes('json') ? JSON.parse(answer) : answer;
  }

  async function importImage(name: string, options: ImageOptions = {}): Promise<string> {
    const flagged = (options.changes ?? []).flatMap((change) => ['--change', change]);
    await run('podman', [...flags, 'import', ...flagged, await rootArchive(dir, options), `localhost/${name}`], {
      env,
    });
    return `localhost/${name}:latest`;
  }

  const containers = (): Promise<{ Id: string; Names: string[]; State: string }[]> =>
    api('GET', '/containers/json?all=true');
  const volumes = async (): Promise<{ Name: string }[]> => (await api('GET', '/volumes')).Volumes;

  /** Removes every container and volume. */
  async function clear(): Promise<void> {
    for (const { Id } of await containers()) {
      await api('POST', `/containers/${Id}/kill`).catch(() => {});
      await api('DELETE', `/containers/${Id}?force=true&v=true`);
    }
    for (const { Name } of await volumes()) await api('DELETE', `/volumes/${Name}`);
  }

  async function stop(): Promise<void> {
    try {
      await clear();
    } finally {
      await endService();
      await endMonitors(dir);
      await rm(dir, { recursive: true, force: true, maxRetries: 5 });
    }
  }

  const image = await importImage('busybox');
  return {
    dockerHost: `unix://${socketPath}`,
    socketPath,
    dir,
    image,
    api,
    importImage,
    containers,
    volumes,
    clear,
    restart,
    stop,
  };
}

/** The monitor of an exec lingers for five minutes, and then makes the engine's folder again. */
async function endMonitors(dir: string): Promise<void> {
  for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
    try {
      const argv = (await readFile(`/proc/${pid}/cmdline`, 'utf8')).split('\0');
      if (argv[0]?.endsWith('/conmon') && argv.includes(join(dir, 'root'))) process.kill(Number(pid), 'SIGKILL');
    } catch {
      // It has ended by itself.
    }
  }
}

/** Makes a tar of a small root file system, and gives its path. It has the users `root` and `app` (1000). */
export async function rootArchive(parent: string, { files = {}, shell }: ImageOptions = {}): Promise<string> {
  const root = await mkdtemp(join(parent, 'image-'));
  const place = async (path: string) => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  await copyFile('/bin/busybox', await place('/bin/busybox'));
  for (const applet of (await run('/bin/busybox', ['--list'])).stdout.trim().split('\n')) {
    if (applet !== 'busybox' && !(shell && applet === 'sh')) await symlink('busybox', join(root, 'bin', applet));
  }
  if (shell) {
    await copyFile(shell, join(root, 'bin/sh'));
    for (const library of (await run('ldd', [shell])).stdout.match(/\/\S+/g) ?? []) {
      await copyFile(library, await place(library));
    }
  }
  const users = {
    '/etc/passwd': 'root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/nonexistent:/bin/sh\n',
    '/etc/group': 'root:x:0:\napp:x:1000:\n',
    '/root/.profile': '',
  };
  for (const [path, content] of Object.entries({ ...users, ...files })) {
    await writeFile(await place(path), content, { mode: 0o755 });
  }
  await mkdir(join(root, 'tmp'));
  await run('chmod', ['1777', join(root, 'tmp')]);
  await run('chmod', ['755', root]);
  await run('tar', ['--owner=0', '--group=0', '-cf', `${root}.tar`, '-C', root, '.']);
  return `${root}.tar`;
}
