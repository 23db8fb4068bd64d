import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { type Backend, createController, type RunRequest, type Session, type TaskFunction } from '../../index.js';
import { sqliteStore } from '../../stores/sqlite/index.js';

export const secret = 'hunter2-hunter2';

/** Every script that the suite runs, so that the fake host can be told what each does. */
export const scripts = {
  tally: 'echo once >> tally',
  fail: 'echo broken >&2; exit 3',
  hang: 'sleep 600',
  leak: `echo "$TOKEN" ${secret}`,
};
const sh = (script: string) => ['sh', '-c', script];

async function setUp(backendIn: (root: string) => Backend, around = (session: Session) => session) {
  const dir = await mkdtemp(join(tmpdir(), 'closeout-interactive-'));
  const [file, root, out] = [join(dir, 'runs.db'), join(dir, 'sandboxes'), join(dir, 'out')];
  const store = sqliteStore(file);
  const real = backendIn(root);
  const interact = real.providers.host.interact ?? expect.unreachable();
  const host = { ...real.providers.host };
  host.interact = async (...args) => around(await interact(...args));
  const backend = { ...real, providers: { ...real.providers, host } };
  const controller = createController({ backend, store, secrets: () => secret });
  onTestFinished(async () => {
    await controller.close();
    await store.close();
    await rm(dir, { recursive: true });
  });

  async function run(task: TaskFunction, more: RunRequest = {}, signal?: AbortSignal) {
    const record = await controller.run({ id: 'agent', task, input: null, ...more }, { out, signal });
    expect(record.cleanup.status).toBe('verified');
    return record;
  }
  return { controller, run, file, root, out, saved: (path: string) => readFile(join(out, path), 'utf8') };
}

/** What every host promises of an interactive task. `deadlineMs` is the one that the timeouts wait out. */
export function interactiveSuite(backendIn: (root: string) => Backend, deadlineMs: number) {
  test('each command is in the log before it is sent, and one whose answer is lost is not sent again', async () => {
    const loggedAtSend: unknown[] = [];
    const { controller, run, saved } = await setUp(backendIn, (session) => ({
      finish: (exitCode) => session.finish(exitCode),
      writeFile: (path, bytes) => session.writeFile(path, bytes),
      async exec(spec) {
        loggedAtSend.push((await controller.events('agent')).findLast(({ type }) => type.startsWith('task.command')));
        const result = await session.exec(spec);
        if (loggedAtSend.length === 1) throw new Error('the connection broke');
        return result;
      },
    }));
    const record = await run(
      async ({ exec }) => {
        await expect(exec(sh(scripts.tally))).rejects.toThrow('the connection broke');
        await exec(sh(scripts.tally));
      },
      { artifacts: ['tally'] },
    );

    expect(record.task).toMatchObject({ outcome: 'success', commands: 2 });
    expect(loggedAtSend).toMatchObject(
      [1, 2].map((command) => ({ type: 'task.commandSent', data: { command, argv: sh(scripts.tally) } })),
    );
    expect(await saved('tally')).toBe('once\nonce\n');
  });

  test('a failed command is a value, and the function goes on to succeed', async () => {
    const { run, saved } = await setUp(backendIn);
    const record = await run(
      async ({ exec, readFile, writeFile }) => {
        const { exitCode, stderr } = await exec(sh(scripts.fail));
        await writeFile('./notes/é 1.txt', `${exitCode} ${stderr}`);
        await writeFile('copy.txt', await readFile('notes/é 1.txt'));
      },
      { artifacts: ['copy.txt'] },
    );
    expect(record.phase).toBe('complete');
    expect(await saved('copy.txt')).toBe('3 broken\n');
  });

  test.each<[string, TaskFunction, object]>([
    ['throws', () => Promise.reject(new Error('no idea')), { exitCode: 1, detail: expect.stringContaining('no idea') }],
    ['returns false', async () => false, { exitCode: 1 }],
    ["returns a failed command's result", ({ exec }) => exec(sh(scripts.fail)), { exitCode: 3 }],
  ])('a function that %s is a failure', async (_, task, expected) => {
    const { run } = await setUp(backendIn);
    expect((await run(task)).task).toMatchObject({ outcome: 'failure', reason: 'exit-code', ...expected });
  });

  test.each<[string, TaskFunction]>([
    ['awaits its signal', async ({ signal }) => Boolean(await once(signal, 'abort'))],
    ['awaits a command', async ({ exec }) => Boolean(await exec(sh(scripts.hang)).catch(() => true))],
    ['never returns', () => new Promise(() => {})],
    [
      'blocks the event loop',
      async () => Boolean(Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, deadlineMs + 50)),
    ],
  ])('a function that %s past the deadline is a timeout, though it reports no failure', async (_, task) => {
    const { run } = await setUp(backendIn);
    const record = await run(task, { deadlineMs });
    expect(record.task).toMatchObject({ outcome: 'failure', reason: 'timeout', durationMs: deadlineMs });
  });

  test('a cancel aborts the signal, shuts out later commands, and saves what there is', async () => {
    const { run, saved } = await setUp(backendIn);
    const cancel = new AbortController();
    let late: Promise<unknown> | undefined;
    const record = await run(
      async ({ exec, signal }) => {
        await exec(sh(scripts.tally));
        await Promise.all([once(signal, 'abort'), cancel.abort()]);
        late = exec(sh(scripts.tally)).catch((error) => error.code);
      },
      { artifacts: ['tally'] },
      cancel.signal,
    );
    expect(record.task).toMatchObject({ outcome: 'cancelled', commands: 1 });
    expect(await late).toBe('not-allowed');
    expect(await saved('tally')).toBe('once\n');
  });

  test('a secret in a command, its output, a path or a thrown error stays out of the log', async () => {
    const { controller, run } = await setUp(backendIn);
    const record = await run(
      async ({ exec, writeFile }) => {
        const { stdout } = await exec(sh(scripts.leak));
        await writeFile(secret, secret);
        throw new Error(`${secret} gave ${stdout}`);
      },
      { secrets: ['TOKEN'] },
    );
    const output = Buffer.from((await controller.output('agent')) ?? []).toString();
    expect(output).toMatch(/^(\S+) \1\n$/);
    expect(record.task.detail).toContain(`gave ${output.trim()}`);
    expect(JSON.stringify([await controller.events('agent'), record, output])).not.toContain(secret);
  });
}

/** For hosts that outlive a process. `options` are the backend's, for dying-agent.js. */
export function killedAgentTest(backendIn: (root: string) => Backend, options: object = {}) {
  test('a task whose process is killed is unresolved, with its artifacts saved and its cleanup verified', async () => {
    const { controller, file, root, out, saved } = await setUp(backendIn);
    const args = [join(import.meta.dirname, 'dying-agent.js'), file, JSON.stringify({ ...options, root })];
    const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
    await once(child.stdout, 'data');
    child.kill('SIGKILL');
    await once(child, 'exit');

    expect(await controller.resume('agent')).toMatchObject({
      task: { outcome: 'unresolved', reason: 'no-report', commands: 1 },
      artifacts: { status: 'complete' },
      cleanup: { status: 'verified' },
    });
    await controller.saveArtifacts('agent', out);
    expect(await saved('tally')).toBe('once\n');
  });
}
