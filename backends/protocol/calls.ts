import { hash } from 'node:crypto';
import { ProviderError } from '../../events/errors.js';
import type { Report } from '../../events/report.js';
import { messageOf } from '../../util/message-of.js';
import { checkCommand, checkExitCode, checkedPath, refuse } from '../checks.js';
import type { CommandPage, CommandSpec, Host, SessionCalls, TaskSpec } from '../host.js';
import type { CallContext } from '../provider.js';
import { interactThrough } from '../sessions.js';
import type { CommandState, Control, SentCommand } from './control.js';
import { LOST } from './envelope.js';
import { NoSession } from './no-session.js';
import { type Position, pagesOf, positionOf } from './pages.js';
import { parseResult } from './status.js';

type TaskCalls = Pick<Host, 'features' | 'execute' | 'report' | 'output' | 'stop' | 'sessions' | 'interact'>;

/** All of a host's calls that concern its task, from the protocol's verbs. */
export function taskCalls(controlOf: (id: string, context: CallContext) => Control): TaskCalls {
  const sessions: SessionCalls = {
    open: async (id, task, context) =>
      controlOf(id, context).start(checkedTask({ ...task, phases: [], stdin: undefined })),
    async command(id, { commandId, spec, cursor, waitMs }, context) {
      const position = positionOf(cursor);
      const sent = spec && sentOf(spec);
      const state = await controlOf(id, context).command(nameOf(commandId), sent, position.offsets, capped(waitMs));
      return state ? pageOf(state, position) : { state: 'not-started', chunks: [], cursor };
    },
    async write(id, commandId, bytes, context) {
      const writing = controlOf(id, context).input(nameOf(commandId), bytes);
      await (bytes === null ? writing.catch(unlessEnded) : writing);
    },
    kill: async (id, commandId, context) => controlOf(id, context).kill(nameOf(commandId)).catch(unlessEnded),
    writeFile: async (id, path, bytes, context) => controlOf(id, context).write(checkedPath(path), bytes),
    async finish(id, exitCode, context) {
      checkExitCode(exitCode);
      const control = controlOf(id, context);
      const report = await control.finish(exitCode).catch((error: unknown) => reportInstead(control, error));
      return report.state === 'running' ? awaitEnd(control) : report;
    },
  };
  return {
    features: ['finally', 'git', 'stdin', 'workdir'],
    async execute(id, task, context) {
      if (task.phases.length === 0) refuse('A task needs at least one phase.');
      const control = controlOf(id, context);
      const started = await control.start(checkedTask(task));
      if (started.state !== 'running') return started;
      return awaitEnd(control).catch((error: unknown) => {
        context.signal.throwIfAborted();
        context.progress(`the wait for the task broke: ${messageOf(error)}`);
        // The task is known to run, and saying so lets the record tell a sandbox that loses it from one that never had it.
        return started;
      });
    },
    report: async (id, { waitMs }, context) => controlOf(id, context).report(capped(waitMs)),
    output: async (id, { cursor, waitMs }, context) => controlOf(id, context).output(cursor, capped(waitMs)),
    stop: async (id, { unstartedOnly }, context) => controlOf(id, context).stop(unstartedOnly),
    sessions,
    interact: interactThrough(sessions),
  };
}

/** Lets a call pass that has nothing left to end. */
function unlessEnded(error: unknown): void {
  if (!(error instanceof NoSession && error.why === 'ended')) throw error;
}

/** What a finish gives if there is no session to end. */
async function reportInstead(control: Control, error: unknown): Promise<Report> {
  if (!(error instanceof NoSession) || error.why === 'has-phases') throw error;
  const report = await control.report(0);
  if (error.why === 'ended' || report.state !== 'running') return report;
  throw new ProviderError('try-later', 'The task was only just starting.', { resourceOnly: true });
}

/** A timer takes no longer wait. */
function capped(waitMs: number): number {
  return waitMs > 0 ? Math.min(Math.ceil(waitMs), 2 ** 30) : 0;
}

/** Waits for a task that has been seen to run. */
async function awaitEnd(control: Control): Promise<Report> {
  const report = await control.report(Number.POSITIVE_INFINITY);
  return report.state === 'not-started' ? LOST : report;
}

const isDuration = (ms: number): boolean => ms >= 0 && ms <= Number.MAX_SAFE_INTEGER;

function checkedTask(task: TaskSpec): TaskSpec {
  const { deadlineMs, phases, workdir = '.' } = task;
  if (!isDuration(deadlineMs) || deadlineMs === 0) refuse('A task needs a deadline above 0.');
  if (phases.slice(0, -1).some(({ always }) => always)) refuse('Only the last phase can always run.');
  checkedPath(workdir);
  for (const phase of phases) checkCommand(phase);
  return task;
}

/** A command's id may be any text. */
function nameOf(commandId: string): string {
  return hash('sha256', commandId).slice(0, 32);
}

function sentOf(spec: CommandSpec): SentCommand {
  checkCommand(spec);
  const { argv, env = {}, cwd, stdin = new Uint8Array(), timeoutMs = 0 } = spec;
  if (!isDuration(timeoutMs)) refuse(`A command's timeout cannot be ${timeoutMs} ms.`);
  const input = stdin === 'open' ? stdin : hash('sha256', stdin);
  const identity = [argv, Object.entries(env).sort(), cwd && checkedPath(cwd), input];
  return { ...spec, digest: hash('sha256', JSON.stringify(identity)).slice(0, 32) };
}

function pageOf({ result, ...output }: CommandState, position: Position): CommandPage {
  const { chunks, cursor, droppedBytes, isLast } = pagesOf(output, position, result !== undefined);
  if (result === undefined || !isLast) return { state: 'running', chunks, cursor, dropped: droppedBytes > 0 };
  const { hasLostOutput, ...ending } = parseResult(result);
  return { state: 'ended', chunks, cursor, dropped: droppedBytes > 0 || hasLostOutput, ending };
}
