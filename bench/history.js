import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { tsImport } from 'tsx/esm/api';
import { chainHash } from '../dist/stores/chain.js';
import { postgresStore } from '../dist/stores/postgres/index.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { cli, elapsedMs } from './commands.js';
import { figure, interleaved } from './measure.js';

/**
 * A store of copies of real runs' whole logs, as if requested a year ago, and one run of today. All share a tag, and only
 * the oldest has failed and has a second tag. Gives a function that times a command on it.
 */
async function storeWith(folder, runs, url) {
  const home = join(folder, `${url ? 'postgres' : 'sqlite'}-${runs}`);
  mkdirSync(home);
  const place = url ?? join(home, 'closeout.db');
  const time = (...args) => elapsedMs(home, cli, '--store', place, ...args);
  const real = join(home, 'real.db');
  try {
    elapsedMs(home, cli, '--store', real, 'run', '--tag', 'team=web', '--tag', 'pr=7', 'false');
  } catch (error) {
    if (error.status !== 1) throw error;
  }
  elapsedMs(home, cli, '--store', real, 'run', '--tag', 'team=web', 'true');
  const source = sqliteStore(real);
  const heads = await source.heads({ of: 'runs', limit: 2 });
  const [passed, failed] = await Promise.all(
    heads.map(async (head) => ({ ...head, log: await source.read(head.stream) })),
  );
  await source.close();

  const store = url ? postgresStore(url, {}) : sqliteStore(place);
  const longAgo = `"at":"${new Date(Date.now() - 365 * 86_400_000).toISOString()}"`;
  async function copy({ stream: runId, summary, log }) {
    const stream = randomBytes(8).toString('hex');
    let hash = '';
    const entries = log.map((entry) => {
      const body = entry.body.replaceAll(runId, stream).replace(/"at":"[^"]+"/, longAgo);
      hash = chainHash(hash, body);
      return { seq: entry.seq, body, hash };
    });
    await store.append({ stream, entries, summary, lease: null });
    return stream;
  }
  const oldest = await copy(failed);
  for (let left = runs - 2; left > 0; left -= 1000)
    await Promise.all(Array.from({ length: Math.min(left, 1000) }, () => copy(passed)));
  await store.close();
  time('run', '--tag', 'team=web', 'true');
  return (command) => time(...command.replace('RUN', oldest.slice(0, 8)).split(' '));
}

const filters = ['list --tag pr=7', 'list --tag team=web --failed', 'list --since 1h', 'usage --since 1h'];

async function compare(commands, where, [large, small]) {
  const figures = [];
  for (const command of commands) {
    const times = await interleaved(
      7,
      () => large(command),
      () => small(command),
    );
    const name = `\`${command.replace(/ (RUN|true)$/, '')}\` with 100,000 closed runs against 1,000${where}`;
    figures.push(figure(name, { ...times, unit: 'ms', atMost: 1.5 }));
  }
  return figures;
}

export default async function history(folder) {
  const files = [await storeWith(folder, 100_000), await storeWith(folder, 1000)];
  const figures = await compare(['run true', 'show RUN', 'list --open', 'cleanup', ...filters], '', files);
  const { startPostgres } = await tsImport('../test/servers/postgres/server.ts', import.meta.url);
  const server = await startPostgres();
  try {
    const databases = [];
    for (const runs of [100_000, 1000]) databases.push(await storeWith(folder, runs, await server.createDatabase()));
    return [...figures, ...(await compare(filters, ', on PostgreSQL', databases))];
  } finally {
    await server.stop();
  }
}
