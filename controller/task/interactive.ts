import { buffer } from 'node:stream/consumers';
import type { ExecResult, Host, Session, TaskSpec } from '../../backends/host.js';
import { badRequest, CloseoutError, ProviderError } from '../../events/errors.js';
import { limits } from '../../events/limits.js';
import type { Report } from '../../events/report.js';
import { exitCodeOf, reportAfter } from '../../machines/task/function.js';
import { sleep } from '../../util/clock.js';
import { messageOf } from '../../util/message-of.js';
import { pathProblem, tidyPath } from '../../util/paths.js';
import type { Call } from '../calls/call.js';
import type { Sandbox, TaskFunction } from '../requests/request.js';
import type { DrivenRun } from './driven-run.js';
import { capped } from './transfer.js';

interface Target {
  readonly host: Host;
  readonly id: string;
  readonly spec: TaskSpec;
  readonly call: Call;
}

/** A file that the function reads is held in memory. */
const maxReadBytes = 64 * 2 ** 20;

function inWorkspace(path: string): string {
  const problem = pathProblem(path);
  if (problem !== undefined) throw badRequest(`${JSON.stringify(path)} ${problem}.`);
  return tidyPath(path);
}

function sandboxOf(run: DrivenRun, { host, id, spec, call }: Target, session: Session, signal: AbortSignal): Sandbox {
  const { secrets } = run;
  let sent = 0;

  async function logged<Result extends ExecResult | undefined>(
    what: { readonly argv: readonly string[] } | { readonly writes: string },
    send: () => Promise<Result>,
  ): Promise<Result> {
    const command = ++sent;
    if (command > limits.commands) throw badRequest(`A task may send ${limits.commands} commands at most.`);
    if (signal.aborted || !(await run.commit({ type: 'task.commandSent', data: { command, ...what } }))) {
      throw new CloseoutError('not-allowed', 'The task has ended, so it takes no more commands.');
    }
    const ended = (result: ExecResult | undefined, error: string | null): Promise<boolean> => {
      const data = { command, exitCode: result?.exitCode ?? null, signal: result?.signal ?? null, error };
      return run.commit({ type: 'task.commandEnded', data });
    };
    const result = await send().catch(async (error: unknown) => {
      await ended(undefined, secrets.redact(messageOf(error)));
      throw error;
    });
    await ended(result, null);
    return result;
  }

  return {
    runId: spec.runId,
    signal,
    async exec(argv, options = {}) {
      if (!Array.isArray(argv) || argv.length === 0)
        throw badRequest('exec takes an array: the command and its arguments.');
      const command = { ...options, argv, ...(options.cwd !== undefined && { cwd: inWorkspace(options.cwd) }) };
      const result = await logged({ argv: argv.map((word) => secrets.redact(word)) }, () => session.exec(command));
      return { ...result, stdout: secrets.mask(result.stdout), stderr: secrets.mask(result.stderr) };
    },
    async writeFile(path, content) {
      const target = inWorkspace(path);
      await logged(
        { writes: secrets.redact(target) },
        async () => void (await session.writeFile(target, Buffer.from(content))),
      );
    },
    async readFile(path) {
      const read = await host.readFile(id, inWorkspace(path), maxReadBytes, call);
      if ('refused' in read)
        throw new CloseoutError('not-found', `${JSON.stringify(path)} cannot be read: ${read.refused}.`);
      return buffer(capped(read.bytes, maxReadBytes, signal));
    },
  };
}

/** Runs the caller's function as the task. The host keeps the deadline and gives the report, as for any other. */
export async function interact(run: DrivenRun, task: TaskFunction, target: Target): Promise<Report> {
  const { host, id, spec, call } = target;
  const session = await host.interact?.(id, spec, call);
  if (session === undefined) throw new ProviderError('refused', 'the host cannot run an interactive task');

  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, call.signal, call.unwanted]);
  const returned = Promise.resolve()
    .then(() => task(sandboxOf(run, target, session, signal)))
    .then(
      (value) => ({ returned: value }),
      (error: unknown) => ({ thrown: run.secrets.redact(messageOf(error)) }),
    );
  const deadline = sleep(run.runtime.clock, spec.deadlineMs, signal).then(() => 'deadline' as const);
  const ending = await Promise.race([returned, deadline]);
  const interrupted = signal.aborted;
  over.abort();
  if (interrupted) throw new ProviderError('unknown', 'the task function was interrupted');
  return reportAfter(ending, await session.finish(exitCodeOf(ending)));
}
