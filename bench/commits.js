import { join } from 'node:path';
import { createController } from '../dist/index.js';
import { sqliteStore } from '../dist/stores/sqlite/index.js';
import { lifecycle, noOpBackend } from './backend.js';
import { figure } from './measure.js';

export default async function commits(folder) {
  let ours = 0;
  const store = sqliteStore(join(folder, 'store.db'), { onCommit: () => ours++ });
  await lifecycle(createController({ backend: noOpBackend(), store }), { argv: ['true'], input: null });
  await store.close();
  return [figure('Commits for a fault-free run', { ours, unit: 'commits', atMost: 8 })];
}
