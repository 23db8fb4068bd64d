import { hash, randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { taskDetail } from '../../cli/text/details.js';
import { createController, type Host, type RunOptions, type RunRequest } from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { folderWith } from './sandbox.js';

const phasesOf = (scripts: Record<string, string>) =>
  Object.entries(scripts).map(([name, script]) => ({ name, argv: ['sh', '-c', script] }));
/** Long enough for a phase that does nothing to end first, on a busy machine too. */
const deadlineMs = 4000;

/** What `finally`, `workdir` and `stdin` do on a real host. */
export function phasesSuite(newHost: () => Host) {
  async function run(request: RunRequest, options?: RunOptions) {
    const backend = { name: 'test', providers: { host: newHost() } };
    const controller = createController({ backend, store: memoryStore(), secrets: () => 'hunter-secret' });
    onTestFinished(() => controller.close());
    const record = await controller.run({ input: null, ...request }, options);
    const output = Buffer.from((await controller.output(record.runId)) ?? []).toString();
    return { ...record.task, output, began: record.task.phases.map(({ name }) => name), text: taskDetail(record) };
  }

  test.each([
    ['true', 'true', { outcome: 'success', exitCode: 0, failedPhase: null }],
    ['true', 'exit 4', { reason: 'exit-code', exitCode: 4, failedPhase: 'finally' }],
    ['exit 3', 'true', { reason: 'exit-code', exitCode: 3, failedPhase: 'check' }],
    ['exit 3', 'kill -KILL $$', { reason: 'exit-code', exitCode: 3, signal: null, failedPhase: 'check' }],
    ['kill -KILL $$', 'exit 4', { reason: 'killed', signal: 'SIGKILL', failedPhase: 'check' }],
  ])('after "%s", the finally phase "%s" runs, and the first failure is the outcome', async (check, last, expected) => {
    const phases = phasesOf({ build: 'true', check, pack: 'true' });
    const task = await run({ phases, finally: `echo last; ${last}`, secrets: ['TOKEN'] });
    const began = ['build', 'check', ...(check === 'true' ? ['pack'] : []), 'finally'];
    expect(task).toMatchObject({ ...expected, began, output: 'last\n' });
    expect(/in phase (\w+)$/.exec(task.text)?.[1] ?? null).toBe(expected.failedPhase);
    expect(task.phases.reduce((sum, { durationMs }) => sum + durationMs, 0)).toBe(task.durationMs);
  });

  const hangs = 'trap "exit 0" TERM; sleep 600 & wait';
  test.each([
    ['exit 3', { reason: 'exit-code', exitCode: 3, failedPhase: 'check', began: ['check', 'finally'] }],
    ['true', { reason: 'timeout', exitCode: null, failedPhase: 'finally', began: ['check', 'finally'] }],
    [hangs, { reason: 'timeout', exitCode: null, failedPhase: 'check', began: ['check'] }],
    ['sleep 600', { reason: 'timeout', exitCode: null, failedPhase: 'check', began: ['check'] }],
  ])('the deadline covers "%s" and the finally phase together', async (check, expected) => {
    const task = await run({ phases: phasesOf({ check }), finally: `echo last; ${hangs}`, deadlineMs });
    const output = expected.began.includes('finally') ? 'last\n' : '';
    expect(task).toMatchObject({ ...expected, outcome: 'failure', durationMs: deadlineMs, output });
  });

  test('the finally phase does not run after a cancel', async () => {
    const cancel = new AbortController();
    const request = { argv: ['sh', '-c', 'echo first; exec sleep 600'], finally: 'echo last' };
    const task = await run(request, { signal: cancel.signal, onOutput: () => cancel.abort() });
    expect(task).toMatchObject({ outcome: 'cancelled', output: 'first\n' });
  });

  const workdir = "apps/it's é";
  const input = () => ({ dir: folderWith({ here: 'root\n', [`${workdir}/here`]: 'app\n' }) });

  test('every phase starts in the workdir, which PWD names', async () => {
    // A shell would put PWD right by itself.
    const argv = ['awk', 'BEGIN { print ENVIRON["PWD"] }'];
    const { output } = await run({ argv, finally: 'pwd -P; cat here', workdir: `./${workdir}/`, input: input() });
    const [named, actual, text] = output.split('\n');
    expect([named, text]).toEqual([actual, 'app']);
  });

  test('a command starts in the workdir unless it has a cwd, and paths stay relative to the workspace', async () => {
    const { output } = await run({
      workdir,
      input: input(),
      async task({ exec, writeFile }) {
        await writeFile('here', 'written\n');
        await exec(['cat', 'here']);
        await exec(['cat', 'here'], { cwd: '.' });
      },
    });
    expect(output).toBe('app\nwritten\n');
  });

  test('a workdir that does not exist fails the task, and is named', async () => {
    const output = expect.stringMatching(/^closeout: cannot enter .*\/no\/such\b/);
    expect(await run({ argv: ['true'], workdir: 'no/such' })).toMatchObject({ exitCode: 126, output });
  });

  test('the phases read one standard input in order, byte for byte, and it is not in the workspace', async () => {
    const rest = randomBytes(3 * 2 ** 20);
    const stdin = Readable.from(['é one\ntw', Buffer.from('o\n'), rest]);
    const line = 'read -r line; echo "$line"';
    const phases = phasesOf({ first: line, idle: 'ls -A', second: line });
    const { output } = await run({ phases, finally: 'sha256sum', stdin });
    expect(output).toBe(`é one\ntwo\n${hash('sha256', rest)}  -\n`);
  });

  test.each([
    ['is read by its path', 'cat /dev/stdin', 'text', 'text'],
    ['is never read', 'true', Buffer.alloc(2 ** 21), ''],
    ['is empty', 'cat', '', ''],
    ['is not given', 'cat', undefined, ''],
  ])('a task ends when its standard input %s', async (_, script, stdin, output) => {
    expect(await run({ argv: ['sh', '-c', script], stdin })).toMatchObject({ outcome: 'success', output });
  });

  test('a task gets no descriptor but the three standard ones', async () => {
    const script = 'for fd in 3 4 5 6; do [ ! -e /proc/$$/fd/$fd ] || echo $fd; done';
    expect(await run({ argv: ['sh', '-c', script], stdin: 'text' })).toMatchObject({ outcome: 'success', output: '' });
  });
}
