import { join } from 'node:path';
import { text } from 'node:stream/consumers';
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
const hosts = [
  ['local', '', localHost({ root: join(fileFolder(), 'hosts') })],
  ['kit', '', folderSandboxes().host],
  ['container', ', as root', dockerHost({ dockerHost: engine.dockerHost, image: engine.image, network: 'none' })],
  ['container', ', as a user', dockerHost({ dockerHost: engine.dockerHost, image: dash, network: 'none' })],
];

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

const stopped = (script: string) => async (box, host) => {
  const running = box.run(taskOf([`${script}; echo up; sleep 60 & wait`]));
  await vi.waitUntil(async () => (await box.output()).stdout, 60_000);
  await host.stop(box.id, { unstartedOnly: false }, contextOf());
  return running;
};

const [one, two] = [['phase-1'], ['phase-1', 'phase-2']];
const timeout = { timedOut: true, durationMs: deadlineMs };
/** Each has what all hosts give, and then what docs/protocol.md says that one kind gives instead. */
const cases = [
  ['a failed phase is the last', phases(['true', 'exit 3', 'echo no']), { exitCode: 3, names: two }],
  ['a signal is named', phases(['kill -35 $$']), { signal: 'SIG35', names: one }, { container: { exitCode: 163 } }],
  [
    'only the local host tells an exit from a signal',
    phases(['exit 137']),
    { exitCode: 137, signal: 'SIGKILL', names: one },
    { local: { signal: null }, kit: { exitCode: null } },
  ],
  ['a missing folder exits 126', phases(['true'], { workdir: 'none' }), { exitCode: 126, names: one }],
  [
    "a variable with a name that the scripts might use is only the task's",
    phases(['echo $co_folder$co_script$co_env'], { env: { co_folder: 'a', co_script: 'b', co_env: 'c' } }),
    { exitCode: 0, names: one, stdout: 'abc\n' },
  ],
  [
    'PWD names the folder, whatever the request says',
    phases([], {
      env: { PWD: '/elsewhere' },
      phases: [{ name: 'phase-1', argv: ['awk', 'BEGIN { exit ENVIRON["PWD"] !~ /work(space)?$/ }'] }],
    }),
    { exitCode: 0, names: one },
  ],
  ['a child that is left is not waited for', phases([stubborn]), { exitCode: 0, names: one }],
  [
    'at the deadline a child has its grace, though its parent has gone',
    phases(['true', `${child}; wait`, 'echo no'], { deadlineMs }),
    { ...timeout, signal: 'SIGTERM', names: two, stdout: 'saved\n' },
    { container: { exitCode: 143 } },
  ],
  [
    'a task that ignores its deadline is charged no more',
    phases([`trap '' TERM; sleep 60`], { deadlineMs }),
    { ...timeout, signal: 'SIGKILL', names: one },
    { container: { exitCode: 137 } },
  ],
  [
    'a task that answers its deadline with exit 0 has timed out',
    phases([`trap 'exit 0' TERM; sleep 60 & wait`], { deadlineMs }),
    { ...timeout, signal: 'SIGTERM', names: one },
    { local: { exitCode: 0, signal: null }, container: { exitCode: 143 } },
  ],
  [
    'a task that answers a stop with exit 0 was killed',
    stopped(`trap 'echo asked; exit 0' TERM`),
    { signal: 'SIGTERM', names: one, stdout: 'up\nasked\n' },
    { container: { exitCode: 137, signal: 'SIGKILL', stdout: 'up\n' } },
  ],
  [
    'a failure outranks a finally that is cut off',
    phases(['exit 2', 'echo no', 'sleep 60'], { deadlineMs }, true),
    { exitCode: 2, names: ['phase-1', 'finally'], failedPhase: 'phase-1', durationMs: deadlineMs },
  ],
  ['a finish gives its own exit code', session(stubborn, 137), { exitCode: 137, names: ['task'], stdout: 'up\n' }],
  [
    'a session has the same deadline',
    session(child, undefined, { deadlineMs }),
    { ...timeout, signal: 'SIGTERM', names: ['task'], stdout: 'up\nsaved\n' },
    { container: { signal: 'SIGKILL' } },
  ],
];

async function opened(host, onTestFinished) {
  const box = await openSandbox(host);
  onTestFinished(async () => void (await host.delete(box.id, null, contextOf())));
  return box;
}

describe.each(cases)('%s', { concurrent: true }, (_, act, expected, differences) => {
  test.for(hosts)('on the %s host%s', async ([kind, , host], { onTestFinished }) => {
    const box = await opened(host, onTestFinished);
    const { phases, containment, outOfMemory, ...result } = await act(box, host);
    expect({ ...result, names: phases.map(({ name }) => name), stdout: (await box.output()).stdout }).toEqual({
      ...{ exitCode: null, signal: null, timedOut: false, integrityFailed: false },
      ...{ stdout: '', durationMs: expect.any(Number) },
      ...expected,
      ...differences?.[kind],
    });
    expect(phases.reduce((sum, phase) => sum + phase.durationMs, 0)).toBe(result.durationMs);
  });
});

test.concurrent.for(hosts)('each file has its own verdict on the %s host%s', async ([, , host], { onTestFinished }) => {
  const box = await opened(host, onTestFinished);
  await box.run(taskOf(['printf text >f; ln -s loop loop']));
  const wanted = ['./f', 'f', '../f', 'loop', 'loop/x', 'none'].map((path) => ({ path, maxBytes: 10 }));
  const verdicts = {};
  for await (const { path, bytes, refused, error } of host.readFiles(box.id, wanted, contextOf())) {
    verdicts[path] = bytes ? await text(bytes) : (refused ?? error.kind);
  }
  const odd = 'not-a-plain-file';
  expect(verdicts).toEqual({
    './f': 'text',
    f: 'text',
    '../f': 'refused',
    loop: odd,
    'loop/x': odd,
    none: 'not-found',
  });
  await expect(host.output(box.id, { cursor: '-3:0', waitMs: 0 }, contextOf())).rejects.toMatchObject({
    kind: 'refused',
  });
});
