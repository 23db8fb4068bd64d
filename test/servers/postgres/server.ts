import { type ChildProcess, execFile, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pg from 'pg';

export interface PostgresServer {
  /** The database `postgres`, as a superuser. */
  readonly url: string;
  /** The folder of `pg_dump` and the other programs. */
  readonly bin: string;
  /** Makes an empty database, and returns its URL. */
  createDatabase(): Promise<string>;
  /** Comes back on the same port. With `crash`, it writes no checkpoint first, and so has to recover. */
  restart(options?: { crash?: boolean; whileDown?: () => Promise<unknown> }): Promise<void>;
  /** Ends the server and removes its data. */
  stop(): Promise<void>;
}

/** Starts a PostgreSQL of its own on loopback, with fsync on. Given a primary's URL, it is a standby of that. */
export async function startPostgres(primary?: string): Promise<PostgresServer> {
  const bin = findPrograms();
  const folder = mkdtempSync(join(tmpdir(), 'closeout-postgres-'));
  const data = join(folder, 'data');
  // PostgreSQL refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  const user = process.getuid?.() === 0 ? { uid: idOf('-u'), gid: idOf('-g') } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const password = primary ? new URL(primary).password : randomUUID();
  writeFileSync(join(folder, 'password'), password);
  const init = ['-D', data, '-U', 'closeout', '--pwfile=password', '-A', 'password', '-E', 'UTF8', '--no-locale', '-N'];
  const copy = ['-D', data, `--dbname=${primary}`, '--write-recovery-conf', '--checkpoint=fast', '--no-sync'];
  await promisify(execFile)(join(bin, primary ? 'pg_basebackup' : 'initdb'), primary ? copy : init, {
    ...user,
    cwd: folder,
  });

  const port = await freePort();
  const urlOf = (database: string) => `postgres://closeout:${password}@127.0.0.1:${port}/${database}`;
  const url = urlOf('postgres');
  const settings = [`port=${port}`, 'listen_addresses=127.0.0.1', 'unix_socket_directories=', 'fsync=on'];
  let server: ChildProcess;
  let databases = 0;
  const running = () => server.exitCode === null && server.signalCode === null;
  const quit = () => server.kill('SIGQUIT');

  async function start() {
    const flags = ['-D', data, ...settings.flatMap((setting) => ['-c', setting])];
    server = spawn(join(bin, 'postgres'), flags, { ...user, cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
    let log = '';
    server.stderr?.on('data', (chunk) => {
      log = (log + chunk).slice(-4000);
    });
    for (const giveUpAt = Date.now() + 60_000; running() && Date.now() < giveUpAt; await sleep(20)) {
      if (await sql(url, 'SELECT 1').catch(() => null)) return;
    }
    quit();
    throw new Error(`PostgreSQL did not start:\n${log}`);
  }

  async function end(signal: NodeJS.Signals) {
    if (!running()) return;
    server.kill(signal);
    await once(server, 'exit');
  }

  await start();
  process.once('exit', quit);
  return {
    url,
    bin,
    async createDatabase() {
      const name = `test_${++databases}`;
      await sql(url, `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async restart({ crash = false, whileDown } = {}) {
      await end(crash ? 'SIGQUIT' : 'SIGINT');
      try {
        await whileDown?.();
      } finally {
        await start();
      }
    },
    async stop() {
      process.off('exit', quit);
      await end('SIGQUIT');
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** Runs SQL on a connection of its own, and returns the rows of the last statement. */
export async function sql(url: string, text: string, values?: unknown[]): Promise<pg.QueryResultRow[]> {
  const client = new pg.Client(url).on('error', () => {});
  try {
    await client.connect();
    return [await client.query(text, values)].flat().at(-1)?.rows ?? [];
  } finally {
    await client.end();
  }
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** Debian keeps the server's programs off PATH. */
function findPrograms(): string {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [
    ...versions.map((version) => join(debian, version, 'bin')),
    ...(process.env.PATH ?? '').split(delimiter),
  ];
  const bin = folders.find((folder) => existsSync(join(folder, 'initdb')));
  if (!bin) throw new Error('These tests need PostgreSQL. On Debian: apt-get install postgresql');
  return bin;
}
