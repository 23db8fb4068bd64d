import { hash } from 'node:crypto';
import { ProviderError } from '../../events/errors.js';
import { unlessAborted } from '../../util/unless-aborted.js';
import { checkCommand, checkExitCode, refuse } from '../checks.js';
import type { CommandPage, CommandSpec, SessionCalls, TaskSpec } from '../host.js';
import { poll } from '../poll.js';
import type { CallContext } from '../provider.js';
import { TASK_ENDED } from '../sessions.js';
import { CommandFiles } from '../supervisor/command-files.js';
import { readClaim } from '../supervisor/control.js';
import type { Answer, Assignment, Order, Positions, SentCommand } from '../supervisor/messages.js';
import { isAlive } from '../supervisor/processes.js';
import { send } from '../supervisor/socket.js';
import { readSpool } from '../supervisor/spool-reader.js';
import { writeFile } from './files.js';
import { awaitReport, unlessDeleting } from './follow.js';
import { launch } from './launch.js';
import { layoutOf } from './layout.js';
import type { Registry } from './registry.js';
import { readReport, signalName } from './report.js';

/** A live supervisor does not listen while it sets the task up, and while it exits. These tries last about 10 s. */
const RETRIES = { tries: 50, firstMs: 2, maxMs: 250 };

/** Gives an order to the task's supervisor. `isGone` means that there is none any more. */
function ask(id: string, order: Order, { signal }: CallContext): Promise<Answer & { readonly isGone?: true }> {
  const { control } = layoutOf(id);
  let tries = 0;
  return poll(
    async () => {
      const claim = readClaim(control);
      if (claim === undefined) refuse('The task has not started.');
      if (claim === 'stop' || !isAlive(claim)) return { isGone: true, isLate: true, isInputEnded: true };
      if (++tries > RETRIES.tries) throw new Error('The task takes no commands. Wait for its end, or stop it.');
      const answer = await send(control, order, signal);
      if (answer?.error !== undefined) throw new Error(`The supervisor could not do it: ${answer.error}`);
      return answer;
    },
    RETRIES,
    signal,
  );
}

/** A command's id may be any text. With the host's id in it, the name differs from that in any task run inside this one. */
function nameOf(id: string, commandId: string): string {
  return hash('sha256', JSON.stringify([id, commandId])).slice(0, 32);
}

function toSend(spec: CommandSpec): SentCommand {
  checkCommand(spec);
  const { argv, env = {}, cwd, timeoutMs } = spec;
  const given = spec.stdin;
  const stdin = given && {
    bytes: given === 'open' ? '' : Buffer.from(given).toString('base64'),
    isOpen: given === 'open',
  };
  const digest = hash('sha256', JSON.stringify([argv, Object.entries(env).sort(), cwd, stdin])).slice(0, 32);
  return { argv, env, cwd, timeoutMs, stdin, digest };
}

function positionsOf(cursor: string | null): Positions {
  const [, stdout, stderr] =
    /^(\d{1,15}) (\d{1,15})$/.exec(cursor ?? '0 0') ?? refuse("That is not a command's cursor.");
  return [Number(stdout), Number(stderr)];
}

async function readPage(files: CommandFiles, positions: Positions, isGone: boolean): Promise<CommandPage> {
  // This comes before the output, so that none is missed that was written just before the end.
  const result = files.readResult();
  const pages = await Promise.all([
    readSpool(files.spoolOf('stdout'), positions[0]),
    readSpool(files.spoolOf('stderr'), positions[1]),
  ]);
  const chunks = pages.flatMap((page) => page.chunks);
  const cursor = pages.map(({ position }) => position).join(' ');
  const dropped = pages.some(({ droppedBytes }) => droppedBytes > 0);
  const mayHaveMore = pages.some((page) => page.mayHaveMore);
  if (result && !mayHaveMore) {
    const ending = { exitCode: result.exitCode, signal: signalName(result.signal), timedOut: result.timedOut };
    return { state: 'ended', chunks, cursor, dropped: dropped || result.hasLost, ending };
  }
  if (isGone && !mayHaveMore && chunks.length === 0) throw new Error('The task ended before the command did.');
  return { state: 'running', chunks, cursor, dropped };
}

/** The local host's interactive tasks. This process keeps nothing of one: it is all with the supervisor, or on disk. */
export function sessionCalls(
  registry: Registry,
  assign: (id: string, task: TaskSpec, context: CallContext) => Assignment,
): SessionCalls {
  /** The loss of the host is no mistake of the caller's, so it comes before any answer or refusal. */
  function whilePresent<Args extends unknown[], Value>(
    call: (id: string, ...args: Args) => Promise<Value>,
  ): (id: string, ...args: Args) => Promise<Value> {
    return async (id, ...args) => {
      const check = (): void => {
        if (!unlessDeleting(id, registry.read(id))) throw new ProviderError('unknown', `${id} no longer exists.`);
      };
      check();
      return call(id, ...args).finally(check);
    };
  }

  return {
    async open(id, task, context) {
      registry.require(id);
      const assignment = assign(id, { ...task, phases: [] }, context);
      if (readClaim(assignment.controlDir) === undefined) {
        const launched = launch(assignment);
        await unlessAborted(launched.started(), context.signal).finally(launched.release);
      }
      return whilePresent(async () => readReport(assignment.controlDir))(id);
    },
    command: whilePresent(async (id, { commandId, spec, cursor, waitMs }, context): Promise<CommandPage> => {
      const { control } = layoutOf(id);
      const [name, command, positions] = [nameOf(id, commandId), spec && toSend(spec), positionsOf(cursor)];
      const files = new CommandFiles(control, name);
      const claimed = files.readClaim();
      if (!command && claimed === undefined) return { state: 'not-started', chunks: [], cursor };
      const isAnother = (digest?: string): boolean =>
        command !== undefined && digest !== undefined && digest !== command.digest;
      const answer =
        isAnother(claimed) || (claimed && files.readResult())
          ? undefined
          : await ask(id, { type: 'command', name, command, positions, waitMs: Math.min(waitMs, 2 ** 30) }, context);
      if (isAnother(files.readClaim() ?? refuse(TASK_ENDED))) refuse('Another command has this id.');
      return readPage(files, positions, answer?.isGone === true);
    }),
    write: whilePresent(async (id, commandId, given, context) => {
      const bytes = given && Buffer.from(given).toString('base64');
      const { isInputEnded } = await ask(id, { type: 'write', name: nameOf(id, commandId), bytes }, context);
      if (isInputEnded && bytes !== null) refuse("The command's input has ended.");
    }),
    kill: whilePresent(async (id, commandId, context) => {
      await ask(id, { type: 'kill', name: nameOf(id, commandId) }, context);
    }),
    writeFile: whilePresent(async (id, path, bytes, context) => {
      const { isLate, owner = null } = await ask(id, { type: 'owner' }, context);
      if (isLate) refuse(TASK_ENDED);
      await writeFile(id, path, bytes, owner);
    }),
    finish: whilePresent(async (id, exitCode, context) => {
      checkExitCode(exitCode);
      const { assets = [] } = await ask(id, { type: 'finish', exitCode }, context);
      const report = await awaitReport(id, Number.POSITIVE_INFINITY, context.signal);
      if (report.state === 'ended') for (const path of assets) context.count('asset.read', path);
      return report;
    }),
  };
}
