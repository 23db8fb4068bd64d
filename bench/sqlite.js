import { join } from 'node:path';
import Database from 'libsql';
import { createController } from '../dist/index.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { lifecycle, noOpBackend, uncapped } from './backend.js';
import { figure, interleaved, perSecond } from './measure.js';

/** Writes a store's commits again, with prepared statements and nothing else: the events, and each run's head. */
function rawWriter(path) {
  const database = new Database(path);
  database.exec(`
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    CREATE TABLE events (position INTEGER PRIMARY KEY, stream TEXT, seq INTEGER, body TEXT, hash TEXT, UNIQUE (stream, seq));
    CREATE TABLE heads (id INTEGER PRIMARY KEY, stream TEXT UNIQUE, seq INTEGER, hash TEXT, summary TEXT)`);
  const event = database.prepare('INSERT INTO events (stream, seq, body, hash) VALUES (?, ?, ?, ?)');
  const head = database.prepare(`
    INSERT INTO heads (stream, seq, hash, summary) VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT (stream) DO UPDATE SET seq = ?2, hash = ?3, summary = ?4`);
  return (appends) => {
    database.exec('BEGIN IMMEDIATE');
    for (const { stream, entries, summary } of appends) {
      for (const { seq, body, hash } of entries) event.run([stream, seq, body, hash]);
      head.run([stream, entries.at(-1).seq, entries.at(-1).hash, JSON.stringify(summary)]);
    }
    database.exec('COMMIT');
  };
}

async function compare(folder, concurrency) {
  const appends = [];
  const commits = [];
  const onCommit = (count) => commits.push(appends.splice(0, count));
  const store = sqliteStore(join(folder, `store-${concurrency}.db`), { onCommit });
  const append = (given) => appends.push(given) && store.append(given);
  const controller = createController({ ...uncapped, backend: noOpBackend(), store: { ...store, append } });
  const write = rawWriter(join(folder, `raw-${concurrency}.db`));

  const rates = await interleaved(
    5,
    () => perSecond(() => lifecycle(controller), { concurrency, forMs: 1000 }),
    () => {
      const runs = new Set(commits.flat().map(({ stream }) => stream)).size;
      const startedAt = performance.now();
      for (const commit of commits.splice(0)) write(commit);
      return runs / ((performance.now() - startedAt) / 1000);
    },
  );
  await store.close();
  return figure(`SQLite against raw inserts, ${concurrency} at a time`, { ...rates, unit: 'runs/s', atLeast: 0.5 });
}

export default async function sqlite(folder) {
  // The crowd goes first, since lone runs are too few to warm the compiler up in one round.
  const crowd = await compare(folder, 64);
  return [await compare(folder, 1), crowd];
}
