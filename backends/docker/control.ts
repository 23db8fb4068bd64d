import type { Report } from '../../events/report.js';
import { refuse } from '../checks.js';
import type { TaskSpec } from '../host.js';
import { commandControl } from '../kit/commands.js';
import { OutputReader } from '../kit/output.js';
import type { Control } from '../protocol/control.js';
import { type Absence, NoSession } from '../protocol/no-session.js';
import type { CallContext } from '../provider.js';
import { boot, complaintOf } from './boot.js';
import { type Container, lifecycleOf, needContainer, type Target } from './container.js';
import { readEndedCommand } from './ended-command.js';
import { asEngineFailure } from './engine.js';
import { readHistory } from './history.js';
import { linkTo } from './link.js';
import { LogReader } from './output.js';
import { awaitReport, reportOf, writeFinish } from './report.js';
import { NotRunning, Shells } from './shells.js';
import { killContainer, startTask, stopTask } from './start.js';

/** Why the container runs no session, unless it does. */
async function absenceIn(target: Target, { State }: Container): Promise<Absence | undefined> {
  const { start } = await readHistory(target);
  if (!start) return 'not-started';
  if (start.phases.length > 0) return 'has-phases';
  return lifecycleOf(State.Status) === 'alive' ? undefined : 'ended';
}

/**
 * The protocol's verbs in one host's containers. The kit's program runs the commands. Process 1 and the engine keep
 * the claim, the deadline and the task's output.
 */
export function containerControls(): (target: Target, count: CallContext['count']) => Control {
  const [shells, log, commandOutput] = [new Shells(), new LogReader(), new OutputReader()];
  return (target, count) => {
    const running = commandControl(linkTo(target, shells), commandOutput);

    /** Says why a call has found no program in the container. */
    async function explain(error: unknown): Promise<never> {
      if (!(error instanceof NotRunning)) throw error;
      const why = await needContainer(target)
        .then((container) => absenceIn(target, container))
        .catch(asEngineFailure);
      if (why) throw new NoSession(why);
      return refuse('The task has removed its own control folder.');
    }

    async function start(task: TaskSpec): Promise<Report> {
      const isSession = task.phases.length === 0;
      const waiting = await boot(target);
      if (waiting && isSession) await shells.prepare(target);
      if (waiting && (await startTask(target, waiting, task)) === 'started') return { state: 'running' };
      // Another call may have started the task, so not even a refusal means that nothing happened.
      const report = await reportOf(target, count).catch(asEngineFailure);
      const complaint = report.state === 'not-started' && isSession ? await complaintOf(target) : '';
      return complaint ? refuse(complaint) : report;
    }

    return {
      start,
      report: (waitMs) => awaitReport(target, count, waitMs),
      output: (cursor, waitMs) => log.read(target, cursor, waitMs),
      stop: (unstartedOnly) => stopTask(target, unstartedOnly),
      // Any step can fail and the call be repeated, so the container is never killed before it holds the exit code.
      async finish(exitCode) {
        const container = await needContainer(target).catch(asEngineFailure);
        const why = await absenceIn(target, container);
        if (why) throw new NoSession(why);
        await writeFinish(target, container, exitCode);
        await killContainer(target);
        return reportOf(target, count);
      },
      async command(name, sent, offsets, waitMs) {
        try {
          return await running.command(name, sent, offsets, waitMs).catch(explain);
        } catch (error) {
          if (!(error instanceof NoSession)) throw error;
          const state = error.why === 'ended' ? await readEndedCommand(target, name, sent, offsets) : undefined;
          if (state === undefined && sent) throw error;
          return state;
        }
      },
      input: (name, bytes) => running.input(name, bytes).catch(explain),
      kill: (name) => running.kill(name).catch(explain),
      write: (path, bytes) => running.write(path, bytes).catch(explain),
    };
  };
}
