// Runs a task on the local host, with a database of its own that is proved gone afterwards.
import assert from 'node:assert/strict';
import { createController } from 'closeout';
import { localHost } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { databaseProvider } from './provider.js';
import { startService } from './service.js';

const service = await startService();
const backend = {
  name: 'local-with-database',
  providers: { host: localHost(), database: databaseProvider(service.url) },
  dependsOn: { host: ['database'] },
};
const controller = createController({ backend, store: memoryStore() });
try {
  const record = await controller.run({ argv: ['sh', '-c', 'test -n "$DATABASE_PASSWORD"'] });
  console.log(`task: ${record.task.outcome}, database: ${record.cleanup.resources.database.status}`);
  assert.equal(record.phase, 'complete');
} finally {
  await controller.close();
  service.stop();
}
