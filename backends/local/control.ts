import { setImmediate } from 'node:timers/promises';
import { ProviderError } from '../../events/errors.js';
import type { Report } from '../../events/report.js';
import { unlessAborted } from '../../util/unless-aborted.js';
import { refuse } from '../checks.js';
import type { TaskSpec } from '../host.js';
import { poll } from '../poll.js';
import type { CommandState, Control, SentCommand } from '../protocol/control.js';
import { readCommand } from '../protocol/folder.js';
import { NoSession } from '../protocol/no-session.js';
import type { CallContext } from '../provider.js';
import { CommandFolder } from '../supervisor/command-folder.js';
import { readClaim } from '../supervisor/control-folder.js';
import type { Answer, Assignment, Order, OrderedCommand } from '../supervisor/messages.js';
import { isAlive } from '../supervisor/processes.js';
import { send } from '../supervisor/socket.js';
import { writeFile } from './files.js';
import { launch, withStdin } from './launch.js';
import { isDeleting, layoutOf } from './layout.js';
import { awaitOutput } from './output.js';
import type { Registry } from './registry.js';
import { awaitReport, readPlan } from './report.js';
import { stopTask } from './stop.js';

/** A live supervisor does not listen while it sets the task up, and while it exits. These tries last about 10 s. */
const RETRIES = { tries: 50, firstMs: 2, maxMs: 250 };

const base64 = (bytes: Uint8Array): string => Buffer.from(bytes).toString('base64');

function orderOf({ argv, env, cwd, timeoutMs, stdin, digest }: SentCommand): OrderedCommand {
  const input = stdin && (stdin === 'open' ? { bytes: '', isOpen: true } : { bytes: base64(stdin), isOpen: false });
  return { argv, env, cwd, timeoutMs, digest, stdin: input };
}

/** The protocol's verbs on this machine. Orders go to the supervisor's socket, and all else is read from its folder. */
export function localControl(
  registry: Registry,
  id: string,
  assign: (task: TaskSpec) => Assignment,
  { signal, count }: CallContext,
): Control {
  const { control } = layoutOf(id);

  /**
   * The loss of the host is no mistake of the caller's, so it comes before any answer or refusal. A delete kills the
   * task before it removes anything, and that death is not the task's own.
   */
  async function unlessLost<Value>(call: () => Promise<Value>): Promise<Value> {
    const check = (): void => {
      if (isDeleting(id)) throw new Error(`${id} is being deleted.`);
      if (!registry.read(id)) throw new ProviderError('unknown', `${id} no longer exists.`);
    };
    check();
    return call().finally(check);
  }

  function ask(order: Order): Promise<Answer> {
    let tries = 0;
    async function look(): Promise<Answer | undefined> {
      const claim = readClaim(control);
      if (claim === undefined || claim === 'stop') throw new NoSession('not-started');
      const plan = readPlan(control);
      if (plan && !plan.takesCommands) throw new NoSession('has-phases');
      if (!isAlive(claim)) throw new NoSession('ended');
      if (++tries > RETRIES.tries) throw new Error("The task's supervisor does not answer.");
      const answer = await send(control, order, signal);
      if (answer?.error !== undefined) throw new Error(`The supervisor could not do it: ${answer.error}`);
      if (answer?.isLate) throw new NoSession('ended');
      return answer;
    }
    return poll(look, RETRIES, signal);
  }

  /** The supervisor reads each asset once before it writes the envelope, and has no hook of its own to count with. */
  function countReads(assets: readonly string[]): void {
    for (const path of assets) count('asset.read', path);
  }

  async function start(task: TaskSpec): Promise<Report> {
    signal.throwIfAborted();
    const assignment = assign(task);
    if (readClaim(control) === undefined) {
      const launched = launch(task.stdin ? await withStdin(assignment, task.stdin.read(), signal) : assignment);
      // Only the supervisor's parent learns whether it has died, and so whether an envelope is its own.
      const awaited: Promise<unknown> = task.phases.length > 0 ? launched.gone : launched.started();
      const outcome = await unlessAborted(awaited, signal).finally(launched.release);
      if (outcome === 'concluded') countReads(Object.keys(assignment.assets));
    }
    return awaitReport(control, 0, signal);
  }

  return {
    start: (task) => registry.during(id, () => unlessLost(() => start(task))),
    report: (waitMs) => registry.during(id, () => unlessLost(() => awaitReport(control, waitMs, signal))),
    output: (cursor, waitMs) => registry.during(id, () => awaitOutput(control, cursor, waitMs, signal)),
    stop: (unstartedOnly) => registry.during(id, () => stopTask(id, unstartedOnly, signal)),
    finish: (exitCode) =>
      unlessLost(async () => {
        const { assets = [] } = await ask({ type: 'finish', exitCode });
        const report = await awaitReport(control, Number.POSITIVE_INFINITY, signal);
        if (report.state === 'ended') countReads(assets);
        return report;
      }),
    command: (name, sent, offsets, waitMs) =>
      unlessLost(async () => {
        // The folder is read with no wait, so a reader that is behind would otherwise keep the event loop to itself.
        await setImmediate();
        const folder = new CommandFolder(control, name);
        // The supervisor masks output before it keeps it, so no secret is left for a reader to mask.
        const known = readCommand(folder, sent, offsets, []);
        if (known ? hasNews(known) : !sent) return known;
        const command = known ? undefined : sent && orderOf(sent);
        const answer = await ask({ type: 'command', name, command, offsets, waitMs }).catch((error: unknown) => {
          if (error instanceof NoSession) return error;
          throw error;
        });
        const state = readCommand(folder, sent, offsets, []);
        if (state === undefined) throw answer instanceof NoSession ? answer : new NoSession('ended');
        if (answer instanceof NoSession && !hasNews(state)) throw new Error('The task ended before the command did.');
        return state;
      }),
    input: (name, bytes) =>
      unlessLost(async () => {
        const { isInputEnded } = await ask({ type: 'input', name, bytes: bytes && base64(bytes) });
        if (isInputEnded) refuse("The command's input has ended.");
      }),
    kill: (name) => unlessLost(async () => void (await ask({ type: 'kill', name }))),
    write: (path, bytes) =>
      unlessLost(async () => {
        const { owner = null } = await ask({ type: 'owner' });
        await writeFile(id, path, bytes, owner);
      }),
  };
}

function hasNews({ result, slices }: CommandState): boolean {
  return result !== undefined || slices.some(({ bytes }) => bytes.length > 0);
}
