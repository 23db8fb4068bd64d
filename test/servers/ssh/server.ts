import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { vi } from 'vitest';

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/**
 * What the server runs for each call. The file `hook`, if there is one, stands in for the login shell. It finds the
 * call's last line in `$call`, runs the call with `pass`, and breaks the whole connection with `hang_up`.
 */
const login = (dir: string): string => `
[ -f ${dir}/hook ] || exec sh -c "$SSH_ORIGINAL_COMMAND"
dir=${dir}
read -r line
call=$(echo "$line" | base64 -d | sed '1,/^co_delete() {/d' | sed '1,/^}/d')
pass() { { echo "$line"; cat; } | "\${@:-sh}" -c "$SSH_ORIGINAL_COMMAND"; }
hang_up() { kill -KILL $PPID; exit; }
. ${dir}/hook
`;

/** A real sshd on loopback, with its own keys, and a client configuration that reads none of this machine's. */
export async function startServer({ onTestFinished }: { onTestFinished(stop: () => Promise<void>): void }) {
  if (!existsSync('/usr/sbin/sshd') || process.getuid?.() !== 0)
    throw new Error('These tests need openssh-server, and root.');
  const dir = mkdtempSync('/tmp/sshd-');
  chmodSync(dir, 0o755);
  mkdirSync('/run/sshd', { recursive: true });
  const at = (name: string): string => join(dir, name);
  const read = (name: string): string => (existsSync(at(name)) ? readFileSync(at(name), 'utf8') : '');
  for (const name of ['host', 'other', 'client'])
    execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(name)]);
  const port = await freePort();
  writeFileSync(at('login'), login(dir));
  writeFileSync(at('known'), `build1 ${read('host.pub')}`);
  writeFileSync(
    at('sshd.conf'),
    `ListenAddress 127.0.0.1:${port}
    AuthorizedKeysFile ${at('client.pub')}
    PidFile none
    StrictModes no
    UsePAM no
    PermitUserRC no
    SetEnv HOME=${dir}
    ForceCommand exec sh ${at('login')}`,
  );
  const configFile = at('client é.conf');
  // The host must not follow this configuration where it is lax about host keys, or asks for a terminal.
  writeFileSync(
    configFile,
    `HostName 127.0.0.1
    Port ${port}
    User root
    HostKeyAlias build1
    IdentityFile ${at('client')}
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile ${at('known')}
    GlobalKnownHostsFile /dev/null
    KexAlgorithms curve25519-sha256
    StrictHostKeyChecking no
    RequestTTY force
    RemoteCommand tmux`,
  );

  async function listen(key: string) {
    rmSync(at('log'), { force: true });
    const args = ['-D', '-E', at('log'), '-f', at('sshd.conf'), '-h', at(key)];
    const sshd = spawn('/usr/sbin/sshd', args, { stdio: ['ignore', 'ignore', 'inherit'] });
    await vi.waitUntil(() => read('log').includes('Server listening'), { timeout: 30_000 });
    return sshd;
  }
  let sshd = await listen('host');
  async function stop(): Promise<void> {
    sshd.kill();
    await once(sshd, 'exit');
  }
  onTestFinished(async () => {
    await stop();
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });

  const options = { destination: 'build1', configFile, root: at("the root's é") };
  return {
    at,
    read,
    options,
    flags: [
      '--backend',
      'ssh',
      ...Object.entries(options).flatMap(([name, value]) => ['--param', `host.${name}=${value}`]),
    ],
    folders: (): string[] => (existsSync(options.root) ? readdirSync(options.root) : []),
    logins: (): number => read('log').split('Accepted publickey').length - 1,
    hook: (script: string): void => writeFileSync(at('hook'), script),
    heal: (): void => rmSync(at('hook')),
    async restartWith(key: 'host' | 'other'): Promise<void> {
      await stop();
      sshd = await listen(key);
    },
  };
}
