// Runs the evaluations of a JSON file, [{ name, argv }], and prints a line of JSON for each. Run it again to go on.
//   node cli.js FILE STATE_DIR
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';
import { evaluateAll } from './evaluate.js';

const [file, dir] = process.argv.slice(2);
if (!dir) throw new Error('Give a file of evaluations, and a folder for the state.');

const evaluations = JSON.parse(await readFile(file, 'utf8'));
const store = sqliteStore(join(dir, 'runs.db'));
const controller = createController({ backend: localBackend({ root: join(dir, 'sandboxes') }), store });

const onResult = (result) => console.log(JSON.stringify(result));
await evaluateAll(controller, { batch: 'nightly', evaluations, atOnce: 8, onResult });
// A sandbox that could not be removed gets another try, and fails the batch if it is still there.
process.exitCode = (await controller.cleanup()).ok ? 0 : 1;
await store.close();
