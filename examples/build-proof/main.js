// Stages a Worker version, builds a project in a sandbox that has the pinned Node, and puts the old version back.
// Standard output gets only the three verdicts, which hold no id, path or text, and so can be published.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createController } from 'closeout';
import { sqliteStore } from 'closeout/sqlite';

const usage = 'node main.js VERSION [--node 24.20.0] [--seconds 300] [--project FOLDER] [--out FOLDER]';
const options = {
  node: { type: 'string', default: '24.20.0' },
  seconds: { type: 'string', default: '300' },
  project: { type: 'string', default: join(import.meta.dirname, 'project') },
  out: { type: 'string' },
};

async function prove() {
  const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length !== 1) throw new Error(`Give the id of an uploaded version.\n${usage}`);
  const [version] = positionals;
  const { default: backend } = await import('./config.js');

  const request = {
    params: { staging: { version } },
    pin: { tools: { node: flags.node } },
    input: { dir: flags.project },
    env: { STAGED_VERSION: version },
    phases: [
      { name: 'build', argv: ['node', 'build.mjs'] },
      { name: 'check', argv: ['node', '--check', 'dist/bundle.mjs'] },
    ],
    deadlineMs: Number(flags.seconds) * 1000,
    artifacts: ['dist/bundle.mjs', 'dist/manifest.json'],
  };

  const dir = mkdtempSync(join(tmpdir(), 'closeout-build-proof-'));
  const file = join(dir, 'runs.db');
  console.error(`The log is ${file}. It is kept until the recovery is complete.`);
  const store = sqliteStore(file);
  const cancel = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => cancel.abort());
  const record = await createController({ backend, store })
    .run(request, { signal: cancel.signal, out: flags.out, onOutput: ({ bytes }) => process.stderr.write(bytes) })
    .finally(() => store.close());

  console.log(JSON.stringify(record.verdict));
  console.error(`task: ${[record.task.outcome, record.task.reason, record.task.detail].filter(Boolean).join(', ')}`);
  for (const [name, { status, errors, manualRestore }] of Object.entries(record.cleanup.resources)) {
    console.error(`${name}: ${status}`);
    if (record.phase !== 'complete' && errors.length > 0) console.error(`  ${errors.at(-1).message}`);
    if (status === 'unconfirmed' && manualRestore) console.error(`  By hand: ${manualRestore}`);
  }
  for (const { command } of record.next) {
    console.error(`Next: ${command} --store ${file} --config ${join(import.meta.dirname, 'config.js')}`);
  }
  if (record.verdict.recovery === 'complete') rmSync(dir, { recursive: true });
  return record.phase === 'complete' ? 0 : 1;
}

process.exitCode = await prove().catch((error) => {
  console.error(error.message);
  return 2;
});
