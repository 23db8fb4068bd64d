import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { tsImport } from 'tsx/esm/api';
import { figure, interleaved } from './measure.js';

const here = import.meta.dirname;

async function start(name, url, cwd) {
  const child = fork(join(here, 'contender.js'), [name], { cwd, env: { ...process.env, BENCH_URL: url } });
  const died = once(child, 'exit').then(() => Promise.reject(new Error(`The process of ${name} ended.`)));
  const answer = async () => (await Promise.race([once(child, 'message'), died]))[0];
  return {
    calls: await answer(),
    rate(load) {
      child.send(load);
      return answer();
    },
    stop() {
      child.disconnect();
      return died.catch(() => {});
    },
  };
}

export default async function postgres(folder) {
  if (!existsSync(join(here, 'node_modules'))) execFileSync('npm', ['ci'], { cwd: here, stdio: ['ignore', 2, 2] });
  const { startPostgres } = await tsImport('../test/servers/postgres/server.ts', import.meta.url);
  const server = await startPostgres();
  const sides = [];
  try {
    for (const name of ['closeout', 'dbos']) sides.push(await start(name, await server.createDatabase(), folder));
    const [ours, dbos] = sides;
    if (ours.calls !== dbos.calls) throw new Error(`closeout makes ${ours.calls} calls, and DBOS ${dbos.calls}.`);
    const figures = [];
    // The crowd goes first, since lone runs are too few to warm the compiler up in one round.
    for (const [concurrency, atLeast, forMs] of [
      [64, 10, 2500],
      [1, 3, 1500],
    ]) {
      const load = { concurrency, forMs };
      const rates = await interleaved(
        5,
        () => ours.rate(load),
        () => dbos.rate(load),
      );
      figures.unshift(
        figure(`PostgreSQL against DBOS, ${concurrency} at a time`, { ...rates, unit: 'runs/s', atLeast }),
      );
    }
    return figures;
  } finally {
    await Promise.all(sides.map((side) => side.stop()));
    await server.stop();
  }
}
