// A client of service/server.js: it submits, follows, cancels, shuts the service down mid-task, and sees the run resumed.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const dir = mkdtempSync(join(tmpdir(), 'closeout-service-'));
const token = randomUUID();
process.on('exit', () => rmSync(dir, { recursive: true }));

async function startService() {
  const env = { ...process.env, STATE_DIR: dir, SERVICE_TOKEN: token };
  const script = join(import.meta.dirname, 'service', 'server.js');
  const child = spawn(process.execPath, [script], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  process.prependListener('exit', () => child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const [url] = await once(createInterface(child.stdout), 'line');
  const call = (method, path, { body, headers } = {}) =>
    fetch(url + path, {
      method,
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, ...headers },
    });

  return { call, stop: () => child.kill('SIGTERM') && exited };
}

async function eventsOf(response) {
  assert.equal(response.status, 200);
  const lines = (await response.text()).split('\n').filter((line) => line.startsWith('data: '));
  return lines.map((line) => JSON.parse(line.slice('data: '.length)));
}

/** A task that notes each time it starts, and then waits for a file. */
function waiting(name) {
  const script = 'echo started >> "$0"; until [ -e "$0.go" ]; do sleep 0.1; done';
  return { argv: ['sh', '-c', script, join(dir, name)], deadlineMs: 60_000 };
}

let service = await startService();
assert.equal((await service.call('PUT', '/runs/bad', { body: { argv: [] } })).status, 400);
assert.equal((await service.call('PUT', '/runs/bad', { headers: { authorization: 'none' } })).status, 401);
for (const id of ['unwanted', 'slow', 'slow']) {
  assert.equal((await service.call('PUT', `/runs/${id}`, { body: waiting(id) })).status, 202);
}

assert.equal((await service.call('POST', '/runs/slo/cancel')).status, 404);
const cancelled = await (await service.call('POST', '/runs/unwanted/cancel')).json();
console.log(`cancelled: task ${cancelled.task.outcome}, cleanup ${cancelled.cleanup.status}`);
assert.deepEqual([cancelled.task.outcome, cancelled.cleanup.status], ['cancelled', 'verified']);

const stream = await service.call('GET', '/runs/slow/events');
const patience = AbortSignal.timeout(60_000);
while (!existsSync(join(dir, 'slow'))) await sleep(50, undefined, { signal: patience });
assert.deepEqual(await service.stop(), [0, null]);
const before = await eventsOf(stream);
console.log(`shut down with a task running, after ${before.length} events`);

service = await startService();
writeFileSync(join(dir, 'slow.go'), '');
const headers = { 'last-event-id': before.at(-1).seq };
const events = [...before, ...(await eventsOf(await service.call('GET', '/runs/slow/events', { headers })))];
const record = await (await service.call('GET', '/runs/slow')).json();
console.log(`resumed: task ${record.task.outcome}, cleanup ${record.cleanup.status}, ${events.length} events`);
assert.deepEqual(await service.stop(), [0, null]);

assert.equal(record.phase, 'complete');
assert.ok(events.some(({ type }) => type === 'run.resumed'));
assert.ok(events.every(({ seq }, index) => seq === index + 1));
assert.equal(readFileSync(join(dir, 'slow'), 'utf8'), 'started\n');
