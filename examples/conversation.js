// A client of two replicas of conversation/server.js. It sends a turn to both, kills one in the middle of a command,
// pauses the conversation and resumes it. Each command adds a line to a file, which shows that none ran twice.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const dir = mkdtempSync(join(tmpdir(), 'closeout-conversation-'));
const token = randomUUID();
process.on('exit', () => rmSync(dir, { recursive: true }));

async function startReplica() {
  const env = { ...process.env, STATE_DIR: dir, SERVICE_TOKEN: token };
  const script = join(import.meta.dirname, 'conversation', 'server.js');
  const child = spawn(process.execPath, [script], { env, stdio: ['ignore', 'pipe', 'inherit'] });
  process.prependListener('exit', () => child.kill('SIGKILL'));
  const [url] = await once(createInterface(child.stdout), 'line');

  async function call(method, path, body) {
    const headers = { authorization: `Bearer ${token}` };
    const response = await fetch(`${url}/conversations/ada/${path}`, { method, body, headers });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }
  return {
    say: async (turn, text) => (await call('PUT', `turns/${turn}`, text)).at(-1).text,
    pause: () => call('POST', 'pause'),
    kill: () => child.kill('SIGKILL') && once(child, 'exit'),
  };
}

async function pauseOn(replica) {
  const { runId, task, cleanup } = await replica.pause();
  console.log(`paused ${runId}: task ${task.outcome}, cleanup ${cleanup.status}`);
  assert.deepEqual([task.outcome, cleanup.status, readdirSync(join(dir, 'sandboxes'))], ['success', 'verified', []]);
}

const [hold, started] = [join(dir, 'hold'), join(dir, 'started')];
const slow = (word) =>
  `echo ${word} >> notes; touch "${started}"; while [ -e "${hold}" ]; do sleep 0.1; done; cat notes`;

async function killDuring(replica, turn, text) {
  writeFileSync(hold, '');
  rmSync(started, { force: true });
  const cutOff = assert.rejects(replica.say(turn, text), /fetch failed/);
  const patience = AbortSignal.timeout(60_000);
  while (!existsSync(started)) await sleep(50, undefined, { signal: patience });
  await Promise.all([replica.kill(), cutOff]);
}

const [a, b] = await Promise.all([startReplica(), startReplica()]);
const first = 'echo one >> notes; cat notes';
assert.deepEqual(await Promise.all([a.say(1, first), b.say(1, first)]), ['one\n', 'one\n']);
await assert.rejects(a.say(3, 'true'), /Turn 2 has no answer yet/);
console.log('turn 1 went to both replicas, and ran once');

await killDuring(a, 2, slow('two'));
const [retried, replacement] = [b.say(2, slow('two')), startReplica()];
rmSync(hold);
assert.equal(await retried, 'one\ntwo\n');
console.log('turn 2 outlived its replica, and the other gave its answer');

await killDuring(await replacement, 3, slow('three'));
await pauseOn(b);
rmSync(hold);
assert.match(await b.say(3, slow('three')), /The session ended/);
console.log('turn 3 was cut short by the pause, and did not run again');

assert.equal(await b.say(4, 'cat notes'), 'one\ntwo\nthree\n');
console.log('turn 4 went on from the checkpoint');
await pauseOn(b);
await b.kill();
