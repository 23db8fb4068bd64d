import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { onTestFinished } from 'vitest';
import { freePort, sql } from './server.js';

/** Starts PgBouncer in session mode for one test, with its defaults otherwise. It gives the database's URL through it. */
export async function startPgbouncer(database: string): Promise<string> {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  const program = folders.map((bin) => join(bin, 'pgbouncer')).find(existsSync);
  if (!program) throw new Error('These tests need PgBouncer. On Debian: apt-get install pgbouncer');

  const url = new URL(database);
  const port = await freePort();
  const folder = mkdtempSync(join(tmpdir(), 'closeout-pgbouncer-'));
  chmodSync(folder, 0o755);
  writeFileSync(join(folder, 'users'), `"${url.username}" "${url.password}"\n`);
  const settings = [
    ...['[databases]', `* = host=127.0.0.1 port=${url.port}`, '[pgbouncer]', 'pool_mode = session'],
    ...['listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', 'auth_file = users'],
  ];
  writeFileSync(join(folder, 'settings.ini'), `${settings.join('\n')}\n`);
  // PgBouncer refuses to run as root.
  const user = process.getuid?.() === 0 ? ['--user', 'nobody'] : [];
  const server = spawn(program, [...user, 'settings.ini'], { cwd: folder, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'exit');
  let log = '';
  server.stderr.on('data', (chunk) => {
    log = (log + chunk).slice(-4000);
  });
  onTestFinished(async () => {
    server.kill('SIGKILL');
    await exited;
    rmSync(folder, { recursive: true });
  });

  url.port = String(port);
  for (const giveUpAt = Date.now() + 60_000; server.exitCode === null && Date.now() < giveUpAt; await sleep(20)) {
    if (await sql(url.href, 'SELECT 1').catch(() => null)) return url.href;
  }
  throw new Error(`PgBouncer did not start:\n${log}`);
}
