import type { SandboxSession } from '../../controller/sessions/session.js';
import { CloseoutError } from '../../events/errors.js';
import type { Plan } from '../../events/request.js';
import { type CliContext, inHistory } from '../context.js';
import type { CommonFlags } from '../flags/run.js';

/** Gives the error of a session that has ended its next step. */
async function withAdvice(context: CliContext, session: SandboxSession, error: unknown): Promise<unknown> {
  if (!session.signal.aborted || !(error instanceof CloseoutError) || error.code !== 'not-allowed') return error;
  const { runId, artifacts } = await context.general.record(session.runId);
  const advice =
    artifacts.checkpoint?.status === 'collected'
      ? `Go on from its checkpoint: closeout open --from ${runId}`
      : `See "closeout show ${runId}", or start another with "closeout open".`;
  return new CloseoutError(error.code, `${error.message} ${advice}`, { cause: error });
}

/** Runs a command in the session that a person named, on the backend that its log names. */
export function inSession(
  flags: CommonFlags,
  prefix: string,
  work: (session: SandboxSession, plan: Plan, context: CliContext) => Promise<number>,
): Promise<number> {
  return inHistory(flags, async (context) => {
    const runId = await context.general.find(prefix);
    const plan = await context.planOf(runId);
    if (!plan.request.session) {
      const advice = `"closeout open" starts one, and "closeout artifacts ${runId}" lists what this run saved.`;
      throw new CloseoutError('not-allowed', `Run ${runId} is no session. ${advice}`);
    }
    const session = await (await context.reaching(plan)).attach(runId);
    return work(session, plan, context).catch(async (error: unknown) => {
      throw await withAdvice(context, session, error);
    });
  });
}
