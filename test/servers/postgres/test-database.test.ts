import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { root } from '../../embed/run-example.js';
import { tempFolder } from '../../stores/samples.js';
import { sql, startPostgres } from './server.js';

const server = await startPostgres();
afterAll(() => server.stop());

const example = (name: string) => join(root, 'examples/test-database', name);
const env = { PATH: process.env.PATH, POSTGRES_URL: server.url };
const node = async (cwd: string, ...args: string[]) =>
  (await promisify(execFile)(process.execPath, args, { cwd, env })).stdout;

async function left() {
  const names = 'SELECT datname AS name FROM pg_database UNION SELECT rolname FROM pg_roles';
  return (await sql(server.url, `SELECT * FROM (${names}) AS found WHERE name LIKE 'closeout-%'`)).length;
}

/** A suite that has its database, is connected to it, and goes no further. */
async function hangingSuite(cwd: string) {
  const script = `const { url } = await (await import(process.argv[1])).temporaryDatabase();
    await new (await import(process.argv[2])).default.Client(url).connect();
    console.log(url);`;
  const args = [
    '--input-type=module',
    '-e',
    script,
    example('database.js'),
    join(root, 'node_modules/pg/lib/index.js'),
  ];
  const child = spawn(process.execPath, args, { cwd, env, stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const url = new URL(String((await once(child.stdout, 'data'))[0]));
  return { url, kill: () => child.kill('SIGKILL') && once(child, 'exit') };
}

test("a suite's database is left alone while it lives, and removed by the next run after a SIGKILL", async () => {
  const cwd = tempFolder();
  const closeout = (...args: string[]) =>
    node(
      cwd,
      join(root, 'dist/cli/main.js'),
      ...args,
      '--store',
      'test-databases.db',
      '--config',
      example('backend.js'),
    );
  const suite = await hangingSuite(cwd);
  expect(await node(cwd, example('suite.js'))).toMatch(/pass 1/);
  expect(await closeout('cleanup')).toBe('Nothing to clean up.\n');
  expect(await closeout('list')).toMatch(/complete +success .*\n(\w+) .* running +in use .* deadline at/);
  await suite.kill();
  expect(await left()).toBe(2);

  expect(await node(cwd, example('suite.js'))).toMatch(/pass 1/);
  expect(await left()).toBe(0);
  const [, killed = ''] = /^(\w+) .* cancelled /m.exec(await closeout('list')) ?? [];
  expect(await closeout('show', killed)).toMatch(/database +removed.*role +removed.*cleanup +verified/s);
  expect(await closeout('events', killed, '--json')).not.toContain(suite.url.password);
  await closeout('report', '--html', 'report.html');
  expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toContain(killed);
});
