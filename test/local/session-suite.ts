import { once } from 'node:events';
import { expect, onTestFinished, test, vi } from 'vitest';
import { createController, type Host, type TaskFunction } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { contextOf } from '../servers/podman/sandbox.js';

const tooLong = 'a'.repeat(300);

/** Whom a real host blames for a failure under a task's function. */
export function blameSuite(newHost: () => Host) {
  function setUp() {
    const host = newHost();
    const controller = createController({ backend: { name: 'test', providers: { host } }, store: memoryStore() });
    onTestFinished(() => controller.close());
    return {
      // The deadline is far beyond the test's own time limit, so no outcome can come from waiting it out.
      run: (task: TaskFunction) => controller.run({ id: 'agent', task, input: null, deadlineMs: 3_600_000 }),
      async deleteSandbox() {
        const { id } = (await controller.record('agent')).cleanup.resources.host;
        // Docker can fail a removal that another call overlaps.
        await vi.waitFor(() => host.delete(id, null, contextOf()), { timeout: 60_000 });
      },
    };
  }

  test('a sandbox that is deleted while the function waits is platform-loss at once', async () => {
    const { run, deleteSandbox } = setUp();
    let waited: Promise<unknown> | undefined;
    const record = await run(async ({ signal }) => {
      waited = Promise.all([once(signal, 'abort'), deleteSandbox()]);
      await waited;
    });
    expect(record).toMatchObject({ task: { reason: 'platform-loss' }, cleanup: { status: 'verified' } });
    await waited;
  });

  test.each<[string, TaskFunction]>([
    ['writes to a folder', ({ writeFile }) => writeFile('folder', 'x')],
    ['writes below a file', ({ writeFile }) => writeFile('file/below', 'x')],
    ['writes through a symlink', ({ writeFile }) => writeFile('link/x', 'x')],
    ['writes a name that is too long', ({ writeFile }) => writeFile(tooLong, 'x')],
    ['reads a folder', async ({ readFile }) => void (await readFile('folder'))],
    ['reads a name that is too long', async ({ readFile }) => void (await readFile(`folder/${tooLong}`))],
    ['passes a NUL byte', ({ exec }) => exec(['echo', '\0'])],
  ])('a function that %s has itself to blame', async (_, mistake) => {
    const record = await setUp().run(async (sandbox) => {
      await sandbox.exec(['sh', '-c', 'mkdir folder; touch file; ln -s folder link']);
      return mistake(sandbox);
    });
    expect(record.task).toMatchObject({ outcome: 'failure', reason: 'exit-code', exitCode: 1 });
  });
}
