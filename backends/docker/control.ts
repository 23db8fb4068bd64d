import type { Report } from '../../events/report.js';
import { refuse } from '../checks.js';
import type { TaskSpec } from '../host.js';
import { commandControl } from '../kit/commands.js';
import { OutputReader as CommandOutput } from '../kit/output.js';
import type { Control } from '../protocol/control.js';
import type { CallContext } from '../provider.js';
import { TASK_ENDED } from '../sessions.js';
import { boot, complaintOf } from './boot.js';
import { lifecycleOf, needContainer, type Target } from './container.js';
import { readEndedCommand } from './ended-command.js';
import { asEngineFailure } from './engine.js';
import { linkTo } from './link.js';
import { OutputReader } from './output.js';
import { awaitReport, reportOf, writeFinish } from './report.js';
import { NotRunning, Shells } from './shells.js';
import { killContainer, startTask, stopTask } from './start.js';

/** Handles a call that found no task running, and no other failure. */
function ifNotRunning<Value>(handle: () => Value): (error: unknown) => Value {
  return (error) => {
    if (error instanceof NotRunning) return handle();
    throw error;
  };
}

/**
 * The protocol's verbs in one host's containers. The kit's program runs the commands. Process 1 and the engine keep
 * the claim, the deadline and the task's output.
 */
export function containerControls(): (target: Target, count: CallContext['count']) => Control {
  const [shells, log, commandOutput] = [new Shells(), new OutputReader(), new CommandOutput()];
  return (target, count) => {
    const running = commandControl(linkTo(target, shells), commandOutput);
    const hasEnded = async (): Promise<boolean> =>
      lifecycleOf((await needContainer(target).catch(asEngineFailure)).State.Status) === 'ended';
    const refuseAsIdle = async (): Promise<never> =>
      refuse((await hasEnded()) ? TASK_ENDED : 'The task has not started, or has removed its own control folder.');

    async function start(task: TaskSpec): Promise<Report> {
      const waiting = await boot(target);
      if (waiting && task.phases.length === 0) await shells.prepare(target);
      if (waiting && (await startTask(target, waiting, task)) === 'started') return { state: 'running' };
      // Another call may have started the task, so not even a refusal means that nothing happened.
      const report = await reportOf(target, count).catch(asEngineFailure);
      const complaint = report.state === 'not-started' ? await complaintOf(target) : '';
      return complaint ? refuse(complaint) : report;
    }

    return {
      start,
      report: (waitMs) => awaitReport(target, count, waitMs),
      output: (cursor, waitMs) => log.read(target, cursor, waitMs),
      stop: (unstartedOnly) => stopTask(target, unstartedOnly),
      // Any step can fail and the call be repeated, so the container is never killed before it holds the exit code.
      async finish(exitCode) {
        const container = await needContainer(target);
        if (lifecycleOf(container.State.Status) === 'alive') await writeFinish(target, container, exitCode);
        await killContainer(target);
        return reportOf(target, count);
      },
      command: (name, sent, offsets, waitMs) =>
        running.command(name, sent, offsets, waitMs).catch(
          ifNotRunning(async () => {
            const state = (await hasEnded()) ? await readEndedCommand(target, name, sent, offsets) : undefined;
            return state === undefined && sent ? refuseAsIdle() : state;
          }),
        ),
      input: (name, bytes) =>
        running.input(name, bytes).catch(ifNotRunning(() => (bytes === null ? undefined : refuseAsIdle()))),
      kill: (name) =>
        running.kill(name).catch(ifNotRunning(async () => ((await hasEnded()) ? undefined : refuseAsIdle()))),
      write: (path, bytes) => running.write(path, bytes).catch(ifNotRunning(refuseAsIdle)),
    };
  };
}
