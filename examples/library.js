// Runs one task on this machine, and checks the record.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';

// All that the example writes goes into a folder of its own.
const dir = mkdtempSync(join(tmpdir(), 'closeout-library-'));
process.env.CLOSEOUT_HOME = dir;
process.chdir(dir);
process.on('exit', () => rmSync(dir, { recursive: true }));

const controller = createController({ backend: localBackend(), store: sqliteStore('runs.db') });
const record = await controller.run({
  argv: ['sh', '-c', 'uname -s > system.txt'],
  deadlineMs: 60_000,
  artifacts: ['system.txt'],
});
console.log(record.task.outcome, record.artifacts.status, record.cleanup.status); // success complete verified

assert.equal(record.phase, 'complete');
