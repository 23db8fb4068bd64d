// Runs a task in one of the service's sandboxes, with a temporary SSH key. Both are proved gone afterwards.
import assert from 'node:assert/strict';
import { createController } from 'closeout';
import { localKey } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { sandboxHost } from './host.js';
import { startService } from './service.js';

const service = await startService();
const backend = {
  name: 'sandboxes',
  providers: { host: sandboxHost(service.account), key: localKey() },
  dependsOn: { host: ['key'] },
};
const controller = createController({ backend, store: memoryStore() });
try {
  const record = await controller.run({
    argv: ['sh', '-c', 'test -s "$CLOSEOUT_KEY_FILE" && uname -s >system.txt'],
    artifacts: ['system.txt'],
  });
  console.log(record.task.outcome, record.artifacts.status, record.cleanup.status);
  assert.equal(record.phase, 'complete');
} finally {
  await controller.close();
  await service.stop();
}
