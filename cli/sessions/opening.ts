import type { Controller } from '../../controller/controller.js';
import type { OpenRequest } from '../../controller/requests/request.js';
import type { SandboxSession } from '../../controller/sessions/session.js';
import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import type { CliContext } from '../context.js';
import { leaveAtOnce } from '../run/cut-short.js';
import { RunProgress } from '../run/progress.js';
import { Screen } from '../run/screen.js';
import { unmatchedIncludes } from '../run/warnings.js';
import { aborted, catchInterrupts } from '../signals.js';

/** Opens a session, and shows its progress on standard error. Undefined if a signal cancelled it. */
export async function opening(
  context: CliContext,
  controller: Controller,
  request: OpenRequest,
  quiet = false,
): Promise<SandboxSession | undefined> {
  const screen = new Screen({ json: true, quiet });
  const progress = new RunProgress(screen, quiet);
  const { signal, secondInterrupt, release } = catchInterrupts();
  void aborted(signal).then(() => screen.note('cancelling. Ctrl-C again leaves the cleanup to "closeout cleanup"'));
  void secondInterrupt.then(() => leaveAtOnce(context, progress.runId, { quiet: true }));
  for (const text of unmatchedIncludes(request)) screen.note(text);
  const { onEvent, onProgress } = progress;
  try {
    const session = await controller.open(request, { signal, onEvent, onProgress });
    if (!signal.aborted) return session;
    await controller.cancel(session.runId);
    return undefined;
  } catch (error) {
    const runId = progress.runId ?? request.id;
    if (runId === undefined || !(error instanceof CloseoutError) || error.code !== 'not-allowed') throw error;
    if (signal.aborted && (await controller.record(runId)).cleanup.status === 'verified') return undefined;
    const advice = `See "closeout show ${runId}".${request.id ? ' A new session needs another --id.' : ''}`;
    throw new CloseoutError(error.code, `${messageOf(error)} ${advice}`, { cause: error });
  } finally {
    screen.stop();
    release();
  }
}
