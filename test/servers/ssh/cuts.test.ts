import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { sshHost } from '../../../backends/ssh/index.js';
import { createController } from '../../../index.js';
import { memoryStore } from '../../../stores/memory/index.js';
import { folderWith } from '../../local/sandbox.js';
import { startServer } from './server.js';

/**
 * Cuts each call of a run the first time that it comes. Calls are alike if only their names and numbers differ, and the
 * same files are there. A create that is cut before it lands is never sent again, and has a test of its own.
 */
const cutEach = (cut: string): string => `
kind=$({ echo "$call"; ls $dir/the*/*/labels $dir/the*/*/box/control/user $dir/the*/*/box/control/claim 2>/dev/null; } |
  sed 's/[0-9a-f]\\{8,\\}//g; s/inline:[^ ]*//g; s/[0-9]//g' | sha256sum | head -c 16)
mkdir $dir/cut-$kind 2>/dev/null || { pass; exit; }
echo "$call" >>$dir/cuts
${cut}
hang_up`;

test.concurrent.for([
  ['before it arrives', 'case $call in *co_create*) pass; exit ;; esac'],
  ['in the middle of its answer', 'pass >$dir/answer-$$; head -c -20 $dir/answer-$$'],
] as const)('the task runs once and its files are whole, if each call is cut %s', async ([, cut], t) => {
  const server = await startServer(t);
  server.hook(cutEach(cut));
  const backend = { name: 'ssh', providers: { host: sshHost(server.options) } };
  const controller = createController({ backend, store: memoryStore() });
  const record = await controller.run({
    input: { dir: folderWith({ given: 'input' }) },
    argv: ['sh', '-c', 'cat given >>tally; head -c 40000 /dev/zero >big'],
    artifacts: ['tally', 'big'],
  });
  expect(record).toMatchObject({ task: { outcome: 'success' }, cleanup: { status: 'verified' } });
  const saved = async (path: string) => text(await controller.readArtifact(record.runId, path));
  expect([await saved('tally'), await saved('big'), server.folders()]).toEqual(['input', '\0'.repeat(40_000), []]);
  const calls = ['co_instance', 'co_create', 'handshake', 'cat >', 'unpack', 'start', 'report', 'output', 'outbox'];
  expect([...calls, 'co_inspect', 'co_delete'].filter((call) => !server.read('cuts').includes(call))).toEqual([]);
  await controller.close();
});
