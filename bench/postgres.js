import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { tsImport } from 'tsx/esm/api';
import { startChild } from './child.js';
import { figure, interleaved } from './measure.js';

const here = import.meta.dirname;

export default async function postgres(folder) {
  if (!existsSync(join(here, 'node_modules'))) execFileSync('npm', ['ci'], { cwd: here, stdio: ['ignore', 2, 2] });
  const { startPostgres } = await tsImport('../test/servers/postgres/server.ts', import.meta.url);
  const server = await startPostgres();
  const sides = [];
  try {
    for (const name of ['closeout', 'dbos']) {
      sides.push(await startChild('contender.js', [name], await server.createDatabase(), folder));
    }
    const [ours, dbos] = sides;
    if (ours.greeting !== dbos.greeting)
      throw new Error(`closeout makes ${ours.greeting} calls, and DBOS ${dbos.greeting}.`);
    const figures = [];
    // The crowd goes first, since lone runs are too few to warm the compiler up in one round.
    for (const [concurrency, atLeast, forMs] of [
      [64, 15, 2500],
      [1, 5, 1500],
    ]) {
      const load = { concurrency, forMs };
      const rates = await interleaved(
        5,
        () => ours.ask(load),
        () => dbos.ask(load),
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
