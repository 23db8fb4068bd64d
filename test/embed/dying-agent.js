// The process that the tests of interactive tasks kill. Arguments: the store's file, and the backend's options as JSON.
import { createController } from 'closeout';
import { dockerBackend } from 'closeout/docker';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';

const [file, json] = process.argv.slice(2);
const options = JSON.parse(json);
const backend = options.dockerHost ? dockerBackend(options) : localBackend(options);

async function task(sandbox) {
  await sandbox.exec(['sh', '-c', 'echo once >> tally; echo working; sleep 600']);
}
const request = { id: 'agent', task, input: null, artifacts: ['tally'] };
await createController({ backend, store: sqliteStore(file) }).run(request, {
  onOutput: ({ bytes }) => process.stdout.write(bytes),
});
