// A projection of your own over one run, and a reader of the log of all runs that saves its place.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { project } from 'closeout/core';
import { localBackend } from 'closeout/local';
import { sqliteStore } from 'closeout/sqlite';

const dir = mkdtempSync(join(tmpdir(), 'closeout-projection-'));
process.on('exit', () => rmSync(dir, { recursive: true }));
const store = sqliteStore(join(dir, 'runs.db'));
const controller = createController({ backend: localBackend({ root: join(dir, 'sandboxes') }), store });

const callsByResource = {
  initial: (plan) => Object.fromEntries(plan.inventory.map(({ resource }) => [resource, []])),
  apply(calls, { type, data }) {
    if (type.startsWith('resource.') && type.endsWith('Sent')) calls[data.name].push(data.call);
  },
};
const { runId } = await controller.run({ argv: ['true'], input: null, tags: { team: 'web' } });
const calls = project(callsByResource, await controller.events(runId));
console.log(calls);
assert.deepEqual(calls, { host: ['create', 'inspect', 'delete', 'inspect'] });

const file = join(dir, 'runs-by-team.json');

async function countRunsByTeam() {
  let { cursor, runs } = existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : { cursor: null, runs: {} };
  for (;;) {
    const page = await controller.readLog({ cursor });
    if (page.events.length === 0) return runs;
    for (const { type, data } of page.events) {
      if (type === 'run.requested') runs[data.request.tags.team] = (runs[data.request.tags.team] ?? 0) + 1;
    }
    cursor = page.cursor;
    // The cursor is saved together with the counts, so a crash neither skips a run nor counts one twice.
    writeFileSync(`${file}.new`, JSON.stringify({ cursor, runs }));
    renameSync(`${file}.new`, file);
  }
}

assert.deepEqual(await countRunsByTeam(), { web: 1 });
await controller.run({ argv: ['true'], input: null, tags: { team: 'data' } });
const runs = await countRunsByTeam();
console.log(runs);
assert.deepEqual(runs, { web: 1, data: 1 });
await store.close();
