// Gives a test suite an empty database of its own, and first removes those of suites that were killed.
import assert from 'node:assert/strict';
import { createController } from 'closeout';
import { sqliteStore } from 'closeout/sqlite';
import backend, { server } from './backend.js';

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error.code !== 'ESRCH';
  }
}

export async function temporaryDatabase() {
  const store = sqliteStore('test-databases.db');
  const controller = createController({ backend, store });

  // A killed suite's database would stay until its deadline. This store is on one machine, so its pid can tell sooner.
  for await (const { runId, tags } of controller.list({ open: true })) {
    if (!isAlive(Number(tags.pid))) await controller.cancel(runId);
  }
  await controller.cleanup();

  const held = await controller.acquire({ deadlineMs: 600_000, tags: { pid: String(process.pid) } });
  const { role, database } = held.resources;
  const url = new URL(server);
  Object.assign(url, { username: role.id, password: role.secrets.env.PGPASSWORD, pathname: database.id });

  async function remove() {
    const record = await held.release();
    await controller.close();
    await store.close();
    assert.equal(record.cleanup.status, 'verified');
  }
  return { url: url.href, remove };
}
