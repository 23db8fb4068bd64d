import { text } from 'node:stream/consumers';
import { expect, type TestContext, test, vi } from 'vitest';
import {
  createController,
  type Host,
  type Intent,
  type OutputChunk,
  type ProcessResult,
  ProviderError,
  type Report,
  type TaskSpec,
} from '../../index.js';
import { memoryStore } from '../../stores/memory/index.js';
import { contextOf, intentOf, resultOf, sandboxAt, taskOf } from '../servers/podman/sandbox.js';

/** What release 0.1.0 (commit a9c0420) did to a host before its controller died. */
export interface Released {
  /** Gives the id of a host that waits for its task. */
  create(intent: Intent): Promise<string>;
  /** Returns once the task has started. */
  start(id: string, task: TaskSpec): Promise<void>;
  /** Starts an interactive task, and sends it one command. */
  open(id: string, task: TaskSpec, argv: readonly string[]): Promise<void>;
}

/** The parts of a result in which the hosts differ. */
export interface Endings {
  /** What a result says unless a test expects otherwise. */
  readonly usual: Partial<ProcessResult>;
  readonly timedOut: Partial<ProcessResult>;
  readonly stopped: Partial<ProcessResult>;
  readonly stoppedInteractive: Partial<ProcessResult>;
}

const context = contextOf();
const DEADLINE_MS = 2500;
const FIRST = 'echo one; echo uno >&2';
const NEVER = 'echo never; touch never';
const WAIT = 'echo waiting; exec sleep 600';
const failing = taskOf([`${FIRST}; sleep 0.3`, 'echo two; echo dos >&2; exit 7', NEVER]);
const passing = taskOf([FIRST, 'mkdir out; printf %s "$WORD $CLOSEOUT_RUN_ID" >out/a.txt', 'echo three'], {
  env: { WORD: "it's é" },
});
const overrunning = taskOf([FIRST, WAIT, NEVER], { deadlineMs: DEADLINE_MS });

function streamsOf(chunks: readonly OutputChunk[]) {
  const join = (name: string) =>
    `${Buffer.concat(chunks.flatMap(({ stream, bytes }) => (stream === name ? bytes : [])))}`;
  return { stdout: join('stdout'), stderr: join('stderr') };
}

/** A host that the release has created, with today's calls on it. It is deleted when the test ends. */
export async function inherit(host: Host, released: Released, { onTestFinished }: Pick<TestContext, 'onTestFinished'>) {
  const intent = intentOf();
  const id = await released.create(intent);
  onTestFinished(async () => void (await host.delete(id, null, context)));

  const { report, read, ...box } = sandboxAt(host, id);
  const output = () => box.output().then(({ stdout, stderr }) => ({ stdout, stderr }));

  return {
    id,
    intent,
    output,
    untilPrinted: (printed: ReturnType<typeof streamsOf>) =>
      vi.waitFor(async () => expect(await output()).toEqual(printed), { timeout: 60_000, interval: 100 }),
    report,
    stop: (unstartedOnly = false) => host.stop(id, { unstartedOnly }, context),
    read,
  };
}

/** What today's `host` promises of the hosts and tasks that the release left behind. */
export function upgradeSuite(host: Host, released: Released, endings: Endings): void {
  /** Compares the whole result, and checks that the phases' times add up to the task's. */
  function expectEnded(report: Report, names: readonly string[], expected: Partial<ProcessResult>) {
    const { phases = [], durationMs } = resultOf(report);
    expect(resultOf(report)).toEqual({
      ...endings.usual,
      durationMs: phases.reduce((sum, phase) => sum + phase.durationMs, 0),
      phases: names.map((name) => ({ name, durationMs: expect.toSatisfy((ms) => ms >= 0 && ms <= durationMs) })),
      ...expected,
    });
    return phases;
  }

  async function startedByRelease(id: string, task: TaskSpec): Promise<Report> {
    await released.start(id, task);
    return host.report(id, { waitMs: 60_000 }, context);
  }

  for (const [subject, run] of [
    ['a task that 0.1.0 started', startedByRelease],
    ["today's task on a host that 0.1.0 created", (id: string, task: TaskSpec) => host.execute(id, task, context)],
  ] as const) {
    test.concurrent(`${subject} times out in its second phase`, async (current) => {
      const { id, output } = await inherit(host, released, current);
      const expected = { ...endings.timedOut, timedOut: true, durationMs: DEADLINE_MS };
      const phases = expectEnded(await run(id, overrunning), ['phase-1', 'phase-2'], expected);
      expect(phases.reduce((sum, { durationMs }) => sum + durationMs, 0)).toBe(DEADLINE_MS);
      expect(await output()).toEqual({ stdout: 'one\nwaiting\n', stderr: 'uno\n' });
    });

    test.concurrent(`${subject} fails in its second phase, and runs no third`, async (current) => {
      const { id, output, read } = await inherit(host, released, current);
      const [first] = expectEnded(await run(id, failing), ['phase-1', 'phase-2'], { exitCode: 7 });
      expect(first?.durationMs).toBeGreaterThanOrEqual(200);
      expect(await output()).toEqual({ stdout: 'one\ntwo\n', stderr: 'uno\ndos\n' });
      expect(await read('never')).toEqual({ refused: 'not-found' });
    });

    test.concurrent(`${subject} succeeds, gives its artifact, and is not run again`, async (current) => {
      const { id, output, read } = await inherit(host, released, current);
      const report = await run(id, passing);
      expectEnded(report, ['phase-1', 'phase-2', 'phase-3'], { exitCode: 0 });
      expect(await host.execute(id, failing, context)).toEqual(report);
      expect(await output()).toEqual({ stdout: 'one\nthree\n', stderr: 'uno\n' });
      expect(await host.listFiles(id, 'out/**', 10, context)).toEqual([{ path: 'out/a.txt', plain: true, bytes: 13 }]);
      expect(await read('out/a.txt')).toBe("it's é run-1");
    });
  }

  test.concurrent('a task that 0.1.0 started is seen running, is stopped, and its host is deleted', async (current) => {
    const { id, intent, untilPrinted, report, stop } = await inherit(host, released, current);
    const { name, labels } = intent;
    const listed = async () => (await host.list({ labels }, null, context)).resources;
    await released.start(id, taskOf([FIRST, WAIT, NEVER]));
    await untilPrinted({ stdout: 'one\nwaiting\n', stderr: 'uno\n' });
    expect(await stop(true)).toBe('started');
    expect(await report()).toEqual({ state: 'running' });
    expect(await listed()).toMatchObject([{ id, name, labels, running: true }]);

    expect(await stop()).toBe('started');
    expectEnded(await report(), ['phase-1', 'phase-2'], endings.stopped);
    const resource = await host.inspect(id, context);
    expect(resource).toMatchObject({ id, name, labels, running: false });
    expect(await host.delete(id, resource?.revision ?? null, context)).toBe('accepted');
    expect(await host.inspect(id, context)).toBeNull();
    expect(await listed()).toEqual([]);
  });

  test.concurrent('an interactive task that 0.1.0 opened is stopped and reported on', async (current) => {
    const { id, untilPrinted, output, report, stop, read } = await inherit(host, released, current);
    await released.open(id, taskOf([]), ['sh', '-c', `printf kept >a.txt; ${FIRST}`]);
    await untilPrinted({ stdout: 'one\n', stderr: 'uno\n' });
    expect(await report()).toEqual({ state: 'running' });
    expect(await stop()).toBe('started');
    expectEnded(await report(), ['task'], endings.stoppedInteractive);
    expect(await output()).toEqual({ stdout: 'one\n', stderr: 'uno\n' });
    expect(await read('a.txt')).toBe('kept');
  });

  test.concurrent("today's session on a host that 0.1.0 created runs a command and finishes", async (current) => {
    const { id, output, read } = await inherit(host, released, current);
    const sessions = host.sessions ?? expect.unreachable();
    expect(await sessions.open(id, taskOf([], { env: { WORD: 'kept' } }), context)).toEqual({ state: 'running' });
    const command = { commandId: 'first', spec: { argv: ['sh', '-c', `printf $WORD >a.txt; ${FIRST}; exit 3`] } };
    const pageAfter = (cursor: string | null) => sessions.command(id, { ...command, cursor, waitMs: 10_000 }, context);
    let page = await pageAfter(null);
    const chunks = [...page.chunks];
    while (page.state === 'running') {
      page = await pageAfter(page.cursor);
      chunks.push(...page.chunks);
    }
    expect(page.ending).toEqual({ exitCode: 3, signal: null, timedOut: false });
    expect(streamsOf(chunks)).toEqual({ stdout: 'one\n', stderr: 'uno\n' });
    expectEnded(await sessions.finish(id, 5, context), ['task'], { exitCode: 5 });
    expect(await output()).toEqual({ stdout: 'one\n', stderr: 'uno\n' });
    expect(await read('a.txt')).toBe('kept');
  });

  test.concurrent("today's controller finishes a run whose task 0.1.0 started", async ({ onTestFinished }) => {
    const handedOver: Host = {
      ...host,
      create: async (intent) => ({ id: await released.create(intent) }),
      async execute(id, task) {
        await released.start(id, task);
        throw new ProviderError('unknown', 'The reply is lost, as when a controller dies.');
      },
    };
    const backend = { name: 'upgraded', providers: { host: handedOver } };
    const controller = createController({ backend, store: memoryStore() });
    onTestFinished(() => controller.close());
    const argv = ['sh', '-c', 'printf kept >a.txt'];
    const record = await controller.run({ id: 'upgraded', argv, input: null, artifacts: ['a.txt'] });
    expect(record).toMatchObject({ task: { outcome: 'success', exitCode: 0 }, cleanup: { status: 'verified' } });
    expect(await text(controller.readArtifact('upgraded', 'a.txt'))).toBe('kept');
  });
}
