import { afterAll, beforeAll } from 'vitest';
import { memoryBlobs } from '../../../stores/memory/blobs.js';
import { postgresStore } from '../../../stores/postgres/index.js';
import { storeContract } from '../../stores/contract.js';
import { filterContract } from '../../stores/filters.js';
import { closing } from '../../stores/samples.js';
import { type PostgresServer, startPostgres } from './server.js';

let server: PostgresServer;
let schemas = 0;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

const open = () => closing(postgresStore(server.url, { blobs: memoryBlobs(), schema: `store_${++schemas}` }));
storeContract(open);
filterContract(open, true);
