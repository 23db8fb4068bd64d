// The process that controller.test.ts kills. Arguments: the engine, the store's file, and the request as JSON.
import { dockerBackend } from '../../../backends/docker/index.js';
import { createController } from '../../../index.js';
import { sqliteStore } from '../../../stores/sqlite/index.js';

const [dockerHost = '', file = '', request = ''] = process.argv.slice(2);
if (!dockerHost) throw new Error('Name the test engine.');
const backend = dockerBackend({ dockerHost, root: `${file}.keys` });
const controller = createController({ backend, store: sqliteStore(file) });
await controller.run(JSON.parse(request), { onOutput: ({ bytes }) => process.stdout.write(bytes) });
