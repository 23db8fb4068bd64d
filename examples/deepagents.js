// An agent of deepagents mends a script in a closeout session. LangChain's fake model stands in for a real one.
// It needs deepagents and @langchain/core.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AIMessage } from '@langchain/core/messages';
import { fakeModel } from '@langchain/core/testing';
import { createController } from 'closeout';
import { localBackend } from 'closeout/local';
import { memoryStore } from 'closeout/memory';
import { createDeepAgent } from 'deepagents';
import { agentBackend } from './deepagents/sandbox.js';

// LangChain sends traces to LangSmith if one of these variables says so.
for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];

const dir = mkdtempSync(join(tmpdir(), 'closeout-deepagents-'));
process.on('exit', () => rmSync(dir, { recursive: true }));

const controller = createController({ backend: localBackend({ root: join(dir, 'sandboxes') }), store: memoryStore() });
const sandbox = await controller.open({ input: null, deadlineMs: 120_000, artifacts: ['sum.sh'] });
await sandbox.writeFile('sum.sh', 'echo $(($1 - $2))\n');
await sandbox.writeFile('test.sh', 'sum=$(sh sum.sh 1 2); echo "got $sum"; [ "$sum" = 3 ]\n');

const at = (path) => `${sandbox.root}/${path}`;
/** What the model does, and what it must then be told. */
const steps = [
  ['execute', { command: 'sh test.sh' }, /got -1.*exit code 1/s],
  ['ls', {}, /sum\.sh/],
  ['grep', { pattern: '$1 - $2' }, /sum\.sh/],
  ['read_file', { file_path: at('sum.sh') }, /echo \$\(\(\$1 - \$2/],
  ['edit_file', { file_path: at('sum.sh'), old_string: '-', new_string: '+' }, /Successfully/],
  ['edit_file', { file_path: at('missing.sh'), old_string: '-', new_string: '+' }, /not found/],
  ['write_file', { file_path: at('docs/résumé 1.md'), content: 'It adds.\n' }, /Successfully/],
  ['write_file', { file_path: at('docs'), content: '' }, /Failed to write/],
  ['write_file', { file_path: join(dir, 'outside.txt'), content: '' }, /invalid_path/],
  ['glob', { pattern: '**/*.md' }, /^\S*docs\/résumé 1\.md$/],
  ['execute', { command: 'seq 30000' }, /large_tool_results\/call-10/],
  ['read_file', { file_path: '/large_tool_results/call-10.txt', offset: 19_999, limit: 1 }, /20000/],
];
const model = fakeModel();
for (const [index, [name, args]] of steps.entries()) {
  model.respond(new AIMessage({ content: '', tool_calls: [{ id: `call-${index}`, name, args }] }));
}
model.respond(new AIMessage('sum.sh now adds.'));

const systemPrompt = `The project is in ${sandbox.root}.`;
const agent = createDeepAgent({ model, systemPrompt, backend: agentBackend(sandbox) });
const { messages } = await agent.invoke({ messages: [{ role: 'user', content: 'Make test.sh pass.' }] });
// The verdict comes from the tests, and not from what the model says.
const { exitCode } = await sandbox.exec(['sh', 'test.sh']);
const hung = await agentBackend(sandbox, { timeoutMs: 100 }).execute('sleep 60');
const record = await sandbox.finish({ exitCode: exitCode ?? 1, result: messages.at(-1).text, out: join(dir, 'out') });

console.log(`${record.task.result} Task ${record.task.outcome}, cleanup ${record.cleanup.status}.`);
const answers = messages.filter(({ type }) => type === 'tool');
for (const [index, [, , told]] of steps.entries()) assert.match(answers[index].text, told);
assert.equal(record.phase, 'complete');
assert.equal(readFileSync(join(dir, 'out', 'sum.sh'), 'utf8'), 'echo $(($1 + $2))\n');
assert.match(hung.output, /Timed out/);
