import { afterAll } from 'vitest';
import { hostedSuite } from '../../hosted/suite.js';
import { startEngine } from '../podman/engine.js';
import { deployWorker, importDefaultImage, PAGE_SIZE } from './workerd.js';

const engine = await startEngine();
afterAll(engine.stop);
await importDefaultImage(engine);

hostedSuite(async (t) => {
  const worker = await deployWorker(t, engine);
  return {
    ...worker,
    flags: ['--backend', 'cloudflare'],
    credentialVariables: ['CLOSEOUT_CLOUDFLARE_TOKEN'],
    credentials: () => [worker.token],
    expiry: { start: () => worker.redeploy({ secret: 'a-newer-token' }), end: () => worker.redeploy() },
    count: async () => (await worker.containers()).length,
    isCreate: ({ method, url }) => method === 'PUT' && !url.includes('/file'),
    isDelete: ({ method }) => method === 'DELETE',
    check: { pageOverflow: PAGE_SIZE + 1 },
  };
});
