import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { fileFolder } from '../../file-folder.js';

const env = { PATH: '/usr/bin:/bin:/usr/sbin:/sbin' };

/** What a stand-in rents out: this machine's programs, read-only, with its own `/tmp` and processes, and no network. */
export async function startMachine() {
  if (process.getuid?.() !== 0) throw new Error('These tests need root, and bubblewrap.');
  const tmp = mkdtempSync(join(fileFolder(), 'machine-'));
  chmodSync(tmp, 0o1777);
  const mounts = ['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc', '--bind', tmp, '/tmp'];
  const hidden = ['--tmpfs', '/run', '--tmpfs', '/root'];
  const flags = ['--unshare-pid', '--unshare-net', '--die-with-parent', '--chdir', '/', '--info-fd', '3'];
  const bwrap = spawn('bwrap', [...mounts, ...hidden, ...flags, 'sh', '-c', 'echo up; exec sleep infinity'], {
    env,
    stdio: ['ignore', 'pipe', 'inherit', 'pipe'],
  });
  const closed = once(bwrap, 'close');
  const failed = closed.then(() => Promise.reject(new Error('bubblewrap ended at once.')));
  const [info] = await Promise.race([Promise.all([buffer(bwrap.stdio[3]), once(bwrap.stdout, 'data')]), failed]);
  const pid: number = JSON.parse(`${info}`)['child-pid'];
  let stopped: Promise<void> | undefined;

  return {
    /** Runs as root or as `nobody`, and ends once the command and its two streams have. */
    async run(argv: string[], { asRoot = true, cwd = '/' } = {}) {
      if (stopped) throw new Error('The machine has stopped.');
      const user = asRoot ? [] : ['--setuid', '65534', '--setgid', '65534'];
      const child = spawn(
        'nsenter',
        ['-t', `${pid}`, '-m', '-p', '-n', '-r', `--wdns=${cwd}`, ...user, '--', ...argv],
        {
          env,
          stdio: ['ignore', 'pipe', 'pipe'],
        },
      );
      const [stdout, stderr, [code]] = await Promise.all([
        buffer(child.stdout),
        buffer(child.stderr),
        once(child, 'close'),
      ]);
      return { exitCode: code ?? -1, stdout, stderr };
    },
    /** Where one of its files is on this machine. */
    pathOf(path: string) {
      if (stopped || !resolve(path).startsWith('/tmp/')) throw new Error(`The machine cannot show ${path}.`);
      return join(tmp, resolve(path).slice('/tmp'.length));
    },
    /** Every process of a namespace ends with the first. */
    stop() {
      if (stopped === undefined) process.kill(pid, 'SIGKILL');
      stopped ??= closed.then(() => rm(tmp, { recursive: true, force: true, maxRetries: 5 }));
      return stopped;
    },
  };
}

export type Machine = Awaited<ReturnType<typeof startMachine>>;
