import { join } from 'node:path';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { dockerHost } from '../../../backends/docker/index.js';
import { localHost } from '../../../backends/local/index.js';
import { fileFolder } from '../../file-folder.js';
import { folderSandboxes } from '../../host-kit/folder-host.js';
import { startEngine } from '../podman/engine.js';
import { contextOf, openSandbox, resultOf, taskOf } from '../podman/sandbox.js';

const engine = await startEngine();
afterAll(engine.stop);
const dash = await engine.importImage('dash', { shell: '/bin/dash', changes: ['USER app'] });
const hosts = {
  'the local host': localHost({ root: join(fileFolder(), 'hosts') }),
  'the kit': folderSandboxes().host,
  'a container, as root': dockerHost({ dockerHost: engine.dockerHost, image: engine.image, network: 'none' }),
  'a container, as a user': dockerHost({ dockerHost: engine.dockerHost, image: dash, network: 'none' }),
};

const deadlineMs = 4000;
/** A child that needs a moment to leave once it has been asked to. The script goes on when the child is ready. */
const child = `(trap 'sleep 0.3; echo saved; exit' TERM; sleep 60 & : >ready; wait) & until [ -e ready ]; do sleep 0.02; done`;
const stubborn = `(trap '' TERM; sleep 60) &`;

const phases =
  (scripts: string[], more = {}, hasFinally = false) =>
  (box) => {
    const task = taskOf(scripts, more);
    Object.assign(task.phases.at(-1), hasFinally && { name: 'finally', always: true });
    return box.run(task);
  };
const session =
  (script: string, exitCode?: number, more = {}) =>
  async (box, { sessions }) => {
    await sessions.open(box.id, taskOf([], more), contextOf());
    const command = {
      commandId: 'c',
      spec: { argv: ['sh', '-c', `${script}\necho up; wait`] },
      cursor: null,
      waitMs: 0,
    };
    await sessions.command(box.id, command, contextOf());
    await vi.waitUntil(async () => (await sessions.command(box.id, command, contextOf())).chunks.length, 60_000);
    return resultOf(await (exitCode ? sessions.finish(box.id, exitCode, contextOf()) : box.report(60_000)));
  };

const [one, two] = [['phase-1'], ['phase-1', 'phase-2']];
const cases = [
  ['a failed phase is the last', phases(['true', 'exit 3', 'echo no']), { ending: 3, names: two }],
  ['a signal is named', phases(['kill -35 $$']), { ending: 'SIG35', names: one }],
  ['a missing folder exits 126', phases(['true'], { workdir: 'none' }), { ending: 126, names: one }],
  ['a child that is left is not waited for', phases([stubborn]), { ending: 0, names: one }],
  [
    'at the deadline a child has its grace, though its parent has gone',
    phases(['true', `${child}; wait`, 'echo no'], { deadlineMs }),
    { ending: 'timeout', names: two, stdout: 'saved\n', durationMs: deadlineMs },
  ],
  [
    'a task that ignores its deadline is charged no more',
    phases([`trap '' TERM; sleep 60`], { deadlineMs }),
    { ending: 'timeout', names: one, durationMs: deadlineMs },
  ],
  [
    'a failure outranks a finally that is cut off',
    phases(['exit 2', 'echo no', 'sleep 60'], { deadlineMs }, true),
    { ending: 2, names: ['phase-1', 'finally'], failedPhase: 'phase-1', durationMs: deadlineMs },
  ],
  ['a finish gives its own exit code', session(stubborn, 137), { ending: 137, names: ['task'], stdout: 'up\n' }],
  [
    'a session has the same deadline',
    session(child, undefined, { deadlineMs }),
    { ending: 'timeout', names: ['task'], stdout: 'up\nsaved\n', durationMs: deadlineMs },
  ],
] as const;

describe.each(cases)('%s', { concurrent: true }, (_, act, expected) => {
  test.for(Object.entries(hosts))('on %s', async ([, host], { onTestFinished }) => {
    const box = await openSandbox(host);
    onTestFinished(async () => void (await host.delete(box.id, null, contextOf())));
    const { timedOut, signal, exitCode, phases, failedPhase, durationMs } = await act(box, host);
    expect({
      ending: timedOut ? 'timeout' : (signal ?? exitCode),
      names: phases.map(({ name }) => name),
      stdout: (await box.output()).stdout,
      failedPhase,
      durationMs,
    }).toEqual({ stdout: '', durationMs: expect.any(Number), ...expected });
    expect(phases.reduce((sum, phase) => sum + phase.durationMs, 0)).toBe(durationMs);
  });
});
