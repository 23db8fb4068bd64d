import type { Host, Session, TaskSpec } from '../../backends/host.js';
import type { CallName, Failure } from '../../events/command.js';
import { CloseoutError, ProviderError } from '../../events/errors.js';
import { policy } from '../../events/policy.js';
import type { Report } from '../../events/report.js';
import { resourceContext } from '../../machines/state.js';
import type { FunctionEnding } from '../../machines/task/function.js';
import { endingEvent } from '../../machines/task/function.js';
import { backoffMs } from '../../util/backoff.js';
import { sleep } from '../../util/clock.js';
import { messageOf } from '../../util/message-of.js';
import { ask, checked } from '../calls/answers.js';
import type { Call } from '../calls/call.js';
import { CallError, timeoutMsOf } from '../calls/call.js';
import type { TaskFunction } from '../requests/request.js';
import type { DrivenRun } from './driven-run.js';
import { loggedFailure } from './gather-secrets.js';
import type { SandboxPort } from './sandbox.js';
import { sandboxOf } from './sandbox.js';

interface Target {
  readonly host: Host;
  readonly id: string;
  readonly spec: TaskSpec;
  readonly call: Call;
}

/** The errors that came from a host, so that a function which throws one on is not blamed for it. */
const hostErrors = new WeakMap<object, Failure>();

function failureBehind(error: unknown, depth = 0): Failure | undefined {
  if (!(error instanceof Error) || depth > 5) return undefined;
  const inner: unknown[] = [error.cause, ...(error instanceof AggregateError ? error.errors : [])];
  return hostErrors.get(error) ?? inner.map((one) => failureBehind(one, depth + 1)).find(Boolean);
}

/** Makes a call beside the function. A failure is logged, so the host is read, and is thrown with its text masked. */
async function watched<Result>(
  run: DrivenRun,
  call: CallName,
  signal: AbortSignal,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (thrown) {
    if (thrown instanceof CloseoutError) throw thrown;
    const error = await loggedFailure(run, thrown);
    if (!signal.aborted) await run.commit({ type: 'task.sessionCallFailed', data: { call, error } });
    const masked = new ProviderError(error.kind, error.message, error);
    hostErrors.set(masked, error);
    throw masked;
  }
}

function portOf(run: DrivenRun, { host, id }: Target, session: Session, signal: AbortSignal): SandboxPort {
  return {
    run,
    host,
    id,
    signal,
    session,
    async log(make) {
      const event = make(run.journal.state.context.task.commands);
      return (event.type !== 'task.commandSent' || !signal.aborted) && run.commit(event);
    },
    ended: async () => new CloseoutError('not-allowed', 'The task has ended, so it takes no more commands.'),
    async use() {},
    whileWaiting: (work) => work,
    watched: (name, work) => watched(run, name, signal, () => work(run.newCall('host'))),
  };
}

/** Asks the host for its report until the task has ended there. So a host that is lost is noticed while the function waits. */
async function endOnHost(run: DrivenRun, { host, id }: Target, signal: AbortSignal): Promise<Report | undefined> {
  const { clock } = run.journal;
  for (let polls = 0; !signal.aborted; polls++) {
    const waitMs = backoffMs(policy.polls, polls);
    const nextAt = clock.now() + waitMs;
    const call = run.newCall('host');
    const abandon = (): void => call.abandon('the function has ended');
    signal.addEventListener('abort', abandon);
    const report = await watched(run, 'report', signal, () =>
      ask(host, 'report', call, () => host.report(id, { waitMs }, call), timeoutMsOf(host, 'report') + waitMs),
    ).catch(() => undefined);
    signal.removeEventListener('abort', abandon);
    if (report?.state === 'ended' || report?.state === 'invalid') return report;
    const { notBeforeAt } = resourceContext(run.journal.state.context, 'host');
    await sleep(clock, Math.max(nextAt, notBeforeAt) - clock.now(), signal);
  }
  return undefined;
}

/** Opens the session, runs the caller's function in it, and logs how that ended. The core then has the host told. */
export async function interact(run: DrivenRun, task: TaskFunction, target: Target): Promise<Report> {
  const { host, id, spec, call } = target;
  if (host.interact === undefined) throw new CallError('refused', 'the host cannot run an interactive task');
  const session = checked('interact', await host.interact(id, spec, call), run.secrets);
  run.session = session;

  const over = new AbortController();
  const signal = AbortSignal.any([over.signal, call.signal, call.unwanted]);
  let report: Report | undefined;
  const ending = await Promise.race<FunctionEnding>([
    Promise.resolve()
      .then(() => (signal.aborted ? undefined : task(sandboxOf(portOf(run, target, session, signal)))))
      .then(
        (returned) => ({ returned }),
        (error: unknown) => ({ thrown: run.secrets.redact(messageOf(error)), failure: failureBehind(error) }),
      ),
    sleep(run.journal.clock, spec.deadlineMs, signal).then(() => ({ interruptedBy: 'deadline' })),
    endOnHost(run, target, signal).then((last) => {
      report = last;
      return { interruptedBy: 'host' };
    }),
  ]);
  const isUnwanted = signal.aborted;
  over.abort();
  if (isUnwanted || !(await run.commit(endingEvent(ending)))) {
    throw new CallError('unknown', 'the task function was interrupted');
  }
  return 'interruptedBy' in ending && ending.interruptedBy === 'host' && report ? report : { state: 'running' };
}
