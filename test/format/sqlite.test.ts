import { join } from 'node:path';
import { test } from 'vitest';
import { sqliteStore } from '../../stores/sqlite/index.js';
import { copyOfFixtures, expectWhole } from './format-1.js';

test('a SQLite store of format 1 opens whole', async () => {
  const folder = copyOfFixtures();
  const store = sqliteStore(join(folder, 'runs.db'));
  await expectWhole(store, folder).finally(() => store.close());
});
