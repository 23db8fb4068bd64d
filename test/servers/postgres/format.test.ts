import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished, test } from 'vitest';
import { folderBlobs, postgresStore } from '../../../stores/postgres/index.js';
import { copyOfFixtures, expectWhole } from '../../format/format-1.js';
import { startPostgres } from './server.js';

test('a PostgreSQL dump of format 1 opens whole', async () => {
  const folder = copyOfFixtures();
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const url = await server.createDatabase();
  execFileSync(join(server.bin, 'psql'), ['--quiet', '--set=ON_ERROR_STOP=1', '--file', join(folder, 'runs.sql'), url]);
  const store = postgresStore(url, { blobs: folderBlobs(join(folder, 'runs.db.blobs')) });
  await expectWhole(store, folder).finally(() => store.close());
});
