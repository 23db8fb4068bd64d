import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Service, ServiceOptions } from '../podman/engine.js';
import { listenBeside } from '../podman/loopback.js';
import { WITH_THIS_PROCESS } from '../podman/service.js';

const run = promisify(execFile);

/**
 * A Docker Engine in namespaces of its own. It has no network but its own loopback, its /run hides the machine's
 * containerd, and all its processes end with it.
 */
export async function dockerService(dir: string, socketPath: string, options: ServiceOptions): Promise<Service> {
  const cgroup = `closeout-${basename(dir)}`;
  const config = {
    'deprecated-key-path': join(dir, 'key.json'),
    'data-root': join(dir, 'root'),
    'storage-driver': 'vfs',
    'cgroup-parent': `/${cgroup}`,
    hosts: [`unix://${socketPath}`],
    bridge: 'none',
    ...options.daemon,
  };
  await writeFile(join(dir, 'daemon.json'), JSON.stringify(config));
  await mkdir(join(dir, 'client'));
  const script = [
    'mount -t tmpfs none /run && mount -t tmpfs none /opt && busybox ip link set lo up',
    ...(options.withoutMemoryCgroup ? ['umount /sys/fs/cgroup/memory'] : []),
    'exec tini -- dockerd --config-file "$0/daemon.json" --iptables=false --ip-forward=false --ip-masq=false',
  ].join(' && ');
  const namespaces = ['--mount', '--net', '--pid', '--mount-proc', '--kill-child', '--propagation', 'private'];
  const client = (...args: string[]) =>
    run('/usr/bin/docker', ['--config', join(dir, 'client'), '-H', `unix://${socketPath}`, ...args], { env: {} });
  let firstProcess = 0;
  let exited: Promise<unknown>;

  return {
    async start() {
      const daemon = spawn('setpriv', [...WITH_THIS_PROCESS, 'unshare', ...namespaces, 'sh', '-c', script, dir], {
        env: { PATH: '/usr/sbin:/usr/bin:/sbin:/bin' },
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      exited = once(daemon, 'exit');
      let said = '';
      daemon.stderr.on('data', (bytes) => {
        said = (said + bytes).slice(-4000);
      });
      // The socket is there from the first moment, and a request waits in it until the engine is ready.
      while (daemon.exitCode === null && !existsSync(socketPath)) await sleep(20);
      await client('version').catch(() => {
        throw new Error(`Docker Engine did not start. It needs docker.io, busybox and root.\n${said}`);
      });
      firstProcess = Number(await readFile(`/proc/${daemon.pid}/task/${daemon.pid}/children`, 'utf8'));
    },
    async end(signal) {
      process.kill(firstProcess, signal);
      await exited;
      await rm(socketPath, { force: true });
    },
    async importImage(archive, name, flags) {
      await client('import', ...flags, archive, name);
    },
    listen: () => listenBeside(firstProcess),
    async tidy() {
      const hierarchies = ['.', ...(await readdir('/sys/fs/cgroup'))];
      for (const path of hierarchies.map((name) => join('/sys/fs/cgroup', name, cgroup))) {
        if (existsSync(path)) await run('find', [path, '-type', 'd', '-delete']);
      }
    },
  };
}
