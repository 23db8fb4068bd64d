// Runs 50 evaluations with batch/cli.js, kills it in the middle, and runs it again. Each task adds a line to a file as it
// starts, which shows that none ran twice.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const dir = mkdtempSync(join(tmpdir(), 'closeout-batch-'));
process.on('exit', () => rmSync(dir, { recursive: true }));
const [file, starts, hold] = ['evaluations.json', 'starts', 'hold'].map((name) => join(dir, name));
const started = () => readFileSync(starts, 'utf8').split('\n').filter(Boolean);

function scriptOf(number) {
  // The platform fails under this one: its supervisor dies, as it would with its machine.
  if (number === 13) return 'kill -KILL $PPID';
  const wait = number > 20 ? 'while [ -e "$1" ]; do sleep 0.2; done;' : '';
  return `${wait} echo '{ "score": ${number} }' > score.json; exit ${number % 10 === 0 ? 1 : 0}`;
}

const numbers = Array.from({ length: 50 }, (_, index) => index + 1);
const evaluations = numbers.map((number) => ({
  name: `case-${number}`,
  argv: ['sh', '-c', `echo ${number} >> "$0"; ${scriptOf(number)}`, starts, hold],
}));
writeFileSync(file, JSON.stringify(evaluations));
for (const path of [starts, hold]) writeFileSync(path, '');

function startBatch() {
  const script = join(import.meta.dirname, 'batch', 'cli.js');
  const child = spawn(process.execPath, [script, file, dir], { stdio: ['ignore', 'pipe', 'inherit'] });
  process.prependListener('exit', () => child.kill('SIGKILL'));
  const ended = Promise.all([text(child.stdout), once(child, 'exit')]);
  return {
    kill: () => child.kill('SIGKILL'),
    ended: ended.then(([lines, [code]]) => ({ code, results: lines.split('\n').filter(Boolean).map(JSON.parse) })),
  };
}

// The tasks after the 20th wait, so the batch stands still with 8 under way.
const first = startBatch();
const patience = AbortSignal.timeout(120_000);
while (started().length < 28) await sleep(50, undefined, { signal: patience });
first.kill();
const before = await first.ended;
console.log(`killed with ${before.results.length} evaluations done, and ${started().length} started`);
assert.deepEqual([before.results.length, started().length], [20, 28]);

const second = startBatch();
rmSync(hold);
const { code, results } = await second.ended;
const named = (verdict) => results.flatMap((result) => (result.verdict === verdict ? result.name : [])).sort();
console.log(`run again: ${named('passed').length} passed, and ${started().length} were started in all`);
console.log(`the task failed: ${named('failed').join(', ')}`);
console.log(`the platform failed: ${named('platform').join(', ')}`);

assert.equal(code, 0);
assert.deepEqual(started().sort(), numbers.map(String).sort());
assert.equal(named('passed').length, 44);
assert.deepEqual(named('failed'), ['case-10', 'case-20', 'case-30', 'case-40', 'case-50']);
assert.deepEqual(named('platform'), ['case-13']);
for (const { name, score, cleanup } of results) {
  assert.deepEqual([score, cleanup], [name === 'case-13' ? null : Number(name.slice('case-'.length)), 'verified']);
}
assert.deepEqual(readdirSync(join(dir, 'sandboxes')), []);
