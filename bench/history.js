import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { chainHash } from '../dist/stores/chain.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { cli, elapsedMs } from './commands.js';
import { figure, interleaved } from './measure.js';

/** A state folder with one real run, and copies of its whole log under other ids. */
async function homeWith(folder, runs) {
  const home = join(folder, String(runs));
  mkdirSync(home);
  elapsedMs(home, cli, 'run', '--', 'true');
  const store = sqliteStore(join(home, 'closeout.db'));
  const [{ stream: runId, summary }] = await store.heads({ of: 'runs', limit: 1 });
  const log = await store.read(runId);
  function copy() {
    const stream = randomBytes(8).toString('hex');
    let hash = '';
    const entries = log.map((entry) => {
      const body = entry.body.replaceAll(runId, stream);
      hash = chainHash(hash, body);
      return { seq: entry.seq, body, hash };
    });
    return store.append({ stream, entries, summary, lease: null });
  }
  for (let left = runs - 1; left > 0; left -= 5000)
    await Promise.all(Array.from({ length: Math.min(left, 5000) }, copy));
  await store.close();
  return { home, runId };
}

const commands = {
  run: () => ['run', '--', 'true'],
  show: (runId) => ['show', runId.slice(0, 8)],
  'list --open': () => ['list', '--open'],
  cleanup: () => ['cleanup'],
};

export default async function history(folder) {
  const homes = [await homeWith(folder, 100_000), await homeWith(folder, 1000)];
  const figures = [];
  for (const [name, argsFor] of Object.entries(commands)) {
    const times = await interleaved(
      7,
      ...homes.map(
        ({ home, runId }) =>
          () =>
            elapsedMs(home, cli, ...argsFor(runId)),
      ),
    );
    figures.push(figure(`\`${name}\` with 100,000 closed runs against 1,000`, { ...times, unit: 'ms', atMost: 1.5 }));
  }
  return figures;
}
