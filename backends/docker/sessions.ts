import { checkExitCode, refuse } from '../checks.js';
import type { CommandPage, SessionCalls } from '../host.js';
import { commandCalls, described, namesOf } from '../kit/commands.js';
import { OutputReader } from '../kit/output.js';
import type { CallContext } from '../provider.js';
import { TASK_ENDED } from '../sessions.js';
import { boot, complaintOf } from './boot.js';
import { lifecycleOf, needContainer, type Target } from './container.js';
import { readEndedCommand } from './ended-command.js';
import { asEngineFailure } from './engine.js';
import { linkTo } from './link.js';
import { reportOf, writeFinish } from './report.js';
import { NotRunning, Shells } from './shells.js';
import { killContainer, startTask } from './start.js';

/** Handles a call that found no task running, and no other failure. */
function ifNotRunning<Value>(handle: () => Value): (error: unknown) => Value {
  return (error) => {
    if (error instanceof NotRunning) return handle();
    throw error;
  };
}

async function hasEnded(target: Target): Promise<boolean> {
  return lifecycleOf((await needContainer(target).catch(asEngineFailure)).State.Status) === 'ended';
}

async function refuseAsIdle(target: Target): Promise<never> {
  return refuse(
    (await hasEnded(target)) ? TASK_ENDED : 'The task has not started, or has removed its own control folder.',
  );
}

async function lastPage(
  target: Target,
  { commandId, spec, cursor }: Parameters<SessionCalls['command']>[1],
): Promise<CommandPage> {
  const { folder, mark } = namesOf(commandId);
  const command = (await hasEnded(target)) ? await readEndedCommand(target, folder).catch(asEngineFailure) : undefined;
  if (command === undefined) return spec ? refuseAsIdle(target) : { state: 'not-started', chunks: [], cursor };
  if (spec && described(spec, mark)[0] !== command.digest) refuse('Another command has this id.');
  return command.page(cursor);
}

/** A container's interactive tasks. The kit's program runs the commands, and process 1 and the engine keep the deadline. */
export function sessionCalls(at: (id: string, context: CallContext) => Target): SessionCalls {
  const shells = new Shells();
  const running = commandCalls((id, context) => linkTo(at(id, context), shells), new OutputReader());
  return {
    async open(id, task, context) {
      const target = at(id, context);
      const waiting = await boot(target);
      if (waiting) {
        await shells.prepare(target);
        await startTask(target, waiting, { ...task, phases: [] });
      }
      // The task may have started, so not even a refusal means that nothing happened.
      const report = await reportOf(target, context.count).catch(asEngineFailure);
      const complaint = report.state === 'not-started' ? await complaintOf(target) : '';
      return complaint ? refuse(complaint) : report;
    },
    command: (id, options, context) =>
      running.command(id, options, context).catch(ifNotRunning(() => lastPage(at(id, context), options))),
    write: (id, commandId, bytes, context) =>
      running
        .write(id, commandId, bytes, context)
        .catch(ifNotRunning(() => (bytes === null ? undefined : refuseAsIdle(at(id, context))))),
    kill: (id, commandId, context) =>
      running.kill(id, commandId, context).catch(
        ifNotRunning(async () => {
          if (!(await hasEnded(at(id, context)))) await refuseAsIdle(at(id, context));
        }),
      ),
    writeFile: (id, path, bytes, context) =>
      running.writeFile(id, path, bytes, context).catch(ifNotRunning(() => refuseAsIdle(at(id, context)))),

    // Any step can fail and the call be repeated, so the container is never killed before it holds the exit code.
    async finish(id, exitCode, context) {
      checkExitCode(exitCode);
      const target = at(id, context);
      const container = await needContainer(target);
      if (lifecycleOf(container.State.Status) === 'alive') await writeFinish(target, container, exitCode);
      await killContainer(target);
      return reportOf(target, context.count);
    },
  };
}
