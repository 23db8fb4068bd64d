import { Readable } from 'node:stream';
import { describe, expect, onTestFinished, test } from 'vitest';
import { hostFrom } from '../../backends/kit/index.js';
import { createController } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { until } from '../local/sandbox.js';
import { callsSuite } from '../sessions/calls-suite.js';
import { folderSandboxes } from './folder-host.js';

describe.each([{ shell: 'dash' }, { shell: 'busybox', plain: true }])('with %j', (options) => {
  callsSuite(() => {
    const { host, provider, calls } = folderSandboxes(options);
    return [host, hostFrom(provider, calls)];
  });
});

test.for(['dash', 'bash', 'busybox'].flatMap((shell) => ['-', '""'].map((trap) => ({ shell, trap }))))(
  'a command may stop reading a stream, under $shell with trap $trap PIPE',
  async ({ shell, trap }) => {
    const { provider, calls } = folderSandboxes({ shell });
    const run = (id, argv, context) =>
      calls.run(id, ['sh', '-c', `trap ${trap} PIPE; exec "$@"`, 'sh', ...argv], context);
    const backend = { name: 'kit', providers: { host: hostFrom(provider, { ...calls, run }) } };
    const controller = createController({ backend, store: memoryStore() });
    onTestFinished(() => controller.close());
    const sandbox = await controller.open({ input: null });
    // Small pieces go in the call itself, and large ones as files.
    for (const lines of [10, 50_000]) {
      const stdin = new Readable({ read: () => stdin.push('line\n'.repeat(lines)) });
      const reader = ['sh', '-c', 'head -n 1; exec <&-; until [ -e go ]; do sleep 0.02; done; rm go'];
      const result = sandbox.exec(reader, { stdin });
      // The stream is closed once a write has been refused.
      await until(() => stdin.destroyed);
      await sandbox.writeFile('go', '');
      expect(await result).toMatchObject({ exitCode: 0, stdout: 'line\n' });
    }
    expect((await sandbox.finish()).task.outcome).toBe('success');
  },
);
