import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Service } from './engine.js';
import { listenBeside } from './loopback.js';

const run = promisify(execFile);

/** Vitest runs no `afterAll` for a file whose tests are all filtered out, and its engine must not live on. */
export const WITH_THIS_PROCESS = ['--pdeathsig', 'KILL'];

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

/** A Podman service. Its containers have no network and no resource limits. */
export async function podmanService(dir: string, socketPath: string): Promise<Service> {
  await writeFile(join(dir, 'containers.conf'), CONFIG(dir));
  await writeFile(join(dir, 'registries.conf'), '[[registry]]\nlocation = "127.0.0.1"\ninsecure = true\n');
  const env = {
    ...process.env,
    CONTAINERS_CONF: join(dir, 'containers.conf'),
    CONTAINERS_REGISTRIES_CONF: join(dir, 'registries.conf'),
  };
  const flags = ['--root', join(dir, 'root'), '--runroot', join(dir, 'run'), '--storage-driver', 'vfs'];
  // crun refuses hybrid cgroups, so the service sees plain cgroup2, in a mount namespace of its own.
  // Two services in one network namespace would remove each other's firewall rules.
  const inNamespace = ['-m', '-n', '--propagation', 'private', 'sh', '-c'];
  const script = 'mount -t cgroup2 -o ro none /sys/fs/cgroup && busybox ip link set lo up && exec podman "$@"';
  const serve = ['system', 'service', '--time', '0', `unix://${socketPath}`];
  let service: ReturnType<typeof spawn>;
  let exited: Promise<unknown>;

  return {
    async start() {
      service = spawn('setpriv', [...WITH_THIS_PROCESS, 'unshare', ...inNamespace, script, 'sh', ...flags, ...serve], {
        env,
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      exited = once(service, 'exit');
      let said = '';
      service.stderr?.on('data', (bytes) => {
        said = (said + bytes).slice(-4000);
      });
      while (service.exitCode === null && !existsSync(socketPath)) await sleep(20);
      if (service.exitCode !== null) throw new Error(`Podman did not start. It needs podman, crun and root.\n${said}`);
    },
    async end(signal) {
      service.kill(signal);
      await exited;
      await rm(socketPath, { force: true });
    },
    async importImage(archive, name, changes) {
      await run('podman', [...flags, 'import', ...changes, archive, name], { env });
    },
    listen: () => listenBeside(Number(service.pid)),
    tidy: () => endMonitors(dir),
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
