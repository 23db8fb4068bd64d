import type { Host } from '../../backends/host.js';
import type { CallName, Failure } from '../../events/command.js';
import { CloseoutError, ProviderError } from '../../events/errors.js';
import { policy } from '../../events/policy.js';
import { plannedOf } from '../../events/request.js';
import { isFar } from '../../machines/call-state.js';
import { resourceContext } from '../../machines/state.js';
import { endingEvent } from '../../machines/task/function.js';
import { backoffMs } from '../../util/backoff.js';
import { sleep } from '../../util/clock.js';
import { ask } from '../calls/answers.js';
import type { Call } from '../calls/call.js';
import { assertOwnInstances } from '../driving/reach.js';
import type { Runtime } from '../runtime/runtime.js';
import { everyOf } from '../runtime/system-clock.js';
import { providerOf } from '../task/driven-run.js';
import { learnSecrets, loggedFailure } from '../task/gather-secrets.js';
import type { SandboxPort } from '../task/sandbox.js';
import { RunSecrets } from '../task/secrets.js';
import { callingRunOf } from './parked.js';
import type { SessionLog } from './session-log.js';

/** A session's way to its log and its host. `ended` sees a session out that is found to have ended, and gives the error for that. */
export async function portOf(
  runtime: Runtime,
  log: SessionLog,
  signal: AbortSignal,
  ended: () => Promise<Error>,
): Promise<SandboxPort> {
  const { clock } = runtime;
  const { plan } = log.state;
  const { request } = plan;
  const idleMs = request.session?.idleMs ?? null;
  const secrets = new RunSecrets();
  const run = callingRunOf(runtime, log, secrets);
  const { newCall } = run;
  const host = providerOf(run, 'host') as Host;
  const id = resourceContext(log.state.context, 'host').id ?? '';
  // A command's arguments are logged, so this process must know the secrets that they could hold, or withhold them.
  await secrets
    .resolve(request.secrets, async (name) => (await runtime.secrets(name)) || undefined)
    .catch(runtime.onError);
  if (!log.hasEnded) await learnSecrets(run, { again: false });

  async function touch(): Promise<boolean> {
    if (idleMs === null) return log.whenParked();
    // Calls that come close together share one event, at the cost of a hundredth of the idle time.
    return log.append(({ context: { task } }) =>
      clock.now() + idleMs - (task.session?.idleAt ?? Infinity) > Math.min(1000, idleMs / 100)
        ? { type: 'task.sessionUsed', data: {} }
        : undefined,
    );
  }

  /** Logs a failure, which has the host read, and asks a host that is still there whether the task is. */
  async function survives(call: CallName, error: Failure): Promise<boolean> {
    await assertOwnInstances(runtime, log.state, []);
    if (!(await log.append(() => ({ type: 'task.sessionCallFailed', data: { call, error } })))) return false;
    if (!(await log.whenParked())) return false;
    if (error.retryAfterMs !== undefined) return true;
    const asking = newCall('host');
    const report = await ask(host, 'report', asking, () => host.report(id, { waitMs: 0 }, asking)).catch(
      () => undefined,
    );
    if (report === undefined || report.state === 'running') return true;
    await log.append(() => endingEvent({ interruptedBy: 'host' }));
    return false;
  }

  async function attempt<Result>(work: (call: Call) => Promise<Result>): Promise<Result> {
    const { notBeforeAt } = resourceContext(log.state.context, 'host');
    if (isFar(notBeforeAt, clock.now())) {
      const until = new Date(notBeforeAt).toISOString();
      throw new CloseoutError('not-allowed', `The provider has asked for no calls until ${until}.`);
    }
    if (notBeforeAt > clock.now()) await sleep(clock, notBeforeAt - clock.now());
    runtime.assertOpen();
    const call = newCall('host');
    runtime.sessionCalls.add(call);
    return work(call).finally(() => runtime.sessionCalls.delete(call));
  }

  return {
    run,
    host,
    id,
    signal,
    ended,
    async log(make) {
      return log.append(({ context }) => make(context.task.commands));
    },
    async use() {
      if (!(await touch())) throw await ended();
    },
    whileWaiting(work) {
      if (idleMs === null || idleMs >= request.deadlineMs) return work;
      return work.finally(everyOf(clock)(Math.max(50, idleMs / 3), () => void touch().catch(() => {})));
    },
    async watched(name, work, { repeatable } = { repeatable: false }) {
      for (let tries = 1; ; tries++) {
        try {
          return await attempt(work);
        } catch (thrown) {
          runtime.assertOpen();
          if (thrown instanceof CloseoutError) throw thrown;
          const error = await loggedFailure(run, thrown);
          if (!(await survives(name, error))) throw await ended();
          const isLast = !repeatable || error.kind === 'refused' || tries >= plannedOf(plan, 'host').tries;
          if (isLast) throw new ProviderError(error.kind, error.message, error);
          await sleep(clock, backoffMs(policy.polls, tries - 1));
        }
      }
    },
  };
}
