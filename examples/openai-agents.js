// An agent of the OpenAI Agents SDK mends a script in a closeout session. The SDK's scripted model stands in for a real one.
// It needs @openai/agents-core.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run, setTracingDisabled } from '@openai/agents-core';
import { filesystem, SandboxAgent, shell } from '@openai/agents-core/sandbox';
import { assistantMessage, functionCall, ScriptedModel } from '@openai/agents-core/testing';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { agentSession } from './openai-agents/sandbox.js';

setTracingDisabled(true);

const dir = mkdtempSync(join(tmpdir(), 'closeout-openai-'));
process.on('exit', () => rmSync(dir, { recursive: true }));
const outside = join(dir, 'outside.txt');
writeFileSync(outside, '');

const call = (name, args) => (callId) => functionCall(name, args, { callId });
const patch = (operation) => (callId) => ({ type: 'apply_patch_call', callId, status: 'completed', operation });
/** What the model does, and what it must then be told. */
const steps = [
  [call('exec_command', { cmd: 'sh test.sh' }), /exited with 1.*got -1/],
  [patch({ type: 'update_file', path: 'sum.sh', diff: '@@\n-echo $(($1 - $2))\n+echo $(($1 + $2))\n' }), /completed/],
  [patch({ type: 'create_file', path: 'docs/draft', diff: '+It adds.\n' }), /completed/],
  [patch({ type: 'update_file', path: 'docs/draft', diff: '', moveTo: 'docs/résumé 1.md' }), /completed/],
  [call('exec_command', { cmd: 'ls; cat *', workdir: 'docs' }), /Output:\\nrésumé 1.md\\nIt adds/],
  [call('view_image', { path: 'dot.gif' }), /image\/gif/],
  [patch({ type: 'delete_file', path: 'dot.gif' }), /completed/],
  [patch({ type: 'delete_file', path: outside }), /outside the workspace/],
  [call('exec_command', { cmd: 'seq 100000', max_output_tokens: 50 }), /tokens truncated/],
];
const model = new ScriptedModel([
  ...steps.map(([step], index) => [step(`call-${index}`)]),
  [assistantMessage('sum.sh now adds.')],
]);

const controller = createController({ backend: localBackend({ root: join(dir, 'sandboxes') }), store: memoryStore() });
const sandbox = await controller.open({ input: null, deadlineMs: 120_000, artifacts: ['sum.sh'] });
await sandbox.writeFile('sum.sh', 'echo $(($1 - $2))\n');
await sandbox.writeFile('test.sh', 'sum=$(sh sum.sh 1 2); echo "got $sum"; [ "$sum" = 3 ]\n');
await sandbox.writeFile('dot.gif', 'GIF89a');

const agent = new SandboxAgent({ name: 'Mender', model, capabilities: [shell(), filesystem()] });
const { finalOutput } = await run(agent, 'Make test.sh pass.', {
  sandbox: { session: agentSession(sandbox) },
  maxTurns: 20,
});
// The verdict comes from the tests, and not from what the model says.
const { exitCode } = await sandbox.exec(['sh', 'test.sh']);
const files = (await sandbox.listFiles()).map(({ path }) => path).sort();
const hung = await agentSession(sandbox, { timeoutMs: 100 }).execCommand({ cmd: 'sleep 60' });
const record = await sandbox.finish({ exitCode: exitCode ?? 1, result: finalOutput, out: join(dir, 'out') });

console.log(`${record.task.result} Task ${record.task.outcome}, cleanup ${record.cleanup.status}.`);
for (const [index, [, told]] of steps.entries()) {
  assert.match(JSON.stringify(model.calls[index + 1].request.input.at(-1)), told);
}
assert.equal(record.phase, 'complete');
assert.equal(readFileSync(join(dir, 'out', 'sum.sh'), 'utf8'), 'echo $(($1 + $2))\n');
assert.deepEqual([files, existsSync(outside)], [['docs/résumé 1.md', 'sum.sh', 'test.sh'], true]);
assert.match(hung, /timed out/);
await assert.rejects(agentSession(sandbox).execCommand({ cmd: 'id', runAs: 'nobody' }), /Remove runAs/);
