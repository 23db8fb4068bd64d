// A coding agent as an interactive task: it edits a copy of a project until the tests pass, and returns a patch.
// A list of edits stands in for the model.
import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { memoryStore } from 'closeout/memory';

const dir = mkdtempSync(join(tmpdir(), 'closeout-agent-'));
process.on('exit', () => rmSync(dir, { recursive: true }));
const [project, out] = [join(dir, 'project'), join(dir, 'out')];
const buggy = 'exports.sum = (numbers) => numbers.reduce((a, b) => a - b);\n';
mkdirSync(project);
writeFileSync(join(project, 'sum.cjs'), buggy);
writeFileSync(
  join(project, 'test.cjs'),
  `const { equal } = require('node:assert/strict');
const { sum } = require('./sum.cjs');
equal(sum([1, 2]), 3, 'it does not add');
equal(sum([]), 0);
`,
);

function proposeEdit(source, failure) {
  if (failure.includes('does not add')) return source.replace('a - b', 'a + b');
  if (failure.includes('empty array')) return source.replace('a + b)', 'a + b, 0)');
  throw new Error('The agent has no idea left.');
}

async function agent(sandbox) {
  await sandbox.writeFile('a/sum.cjs', await sandbox.readFile('sum.cjs'));
  let tests = await sandbox.exec(['node', 'test.cjs']);
  for (let edits = 0; tests.exitCode !== 0 && edits < 5; edits++) {
    const source = await sandbox.readFile('sum.cjs');
    await sandbox.writeFile('sum.cjs', proposeEdit(source.toString(), tests.stderr));
    tests = await sandbox.exec(['node', 'test.cjs']);
  }
  await sandbox.exec(['sh', '-c', 'diff -u a/sum.cjs ./sum.cjs > fix.patch']);
  return tests;
}

const controller = createController({ backend: localBackend({ root: join(dir, 'sandboxes') }), store: memoryStore() });
const request = { task: agent, input: { dir: project }, deadlineMs: 120_000, artifacts: ['fix.patch'] };
const record = await controller.run(request, { out });

assert.equal(record.phase, 'complete', record.task.detail);
const patch = readFileSync(join(out, 'fix.patch'), 'utf8');
console.log(`${record.task.commands} commands and writes gave this patch:\n${patch}`);
assert.match(patch, /^\+.*a \+ b, 0\)/m);
assert.equal(readFileSync(join(project, 'sum.cjs'), 'utf8'), buggy, 'the agent must work on a copy');
