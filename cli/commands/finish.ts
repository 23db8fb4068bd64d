import { CloseoutError } from '../../events/errors.js';
import { reportFailure } from '../failures.js';
import type { RunFlags } from '../flags/run.js';
import { conclude } from '../run/conclude.js';
import { cutShort } from '../run/cut-short.js';
import { exitCodeOf } from '../run/exit-code.js';
import { artifactNotes } from '../run/warnings.js';
import { inSession } from '../sessions/attach.js';
import { aborted, catchInterrupts } from '../signals.js';
import { warn } from '../streams.js';

export function finish(flags: RunFlags & { readonly exitCode?: number }, prefix: string): Promise<number> {
  return inSession(flags, prefix, async (session, _plan, context) => {
    const { exitCode, out } = flags;
    if (session.signal.aborted && !flags.quiet) warn('The session had ended already, and its outcome stands.');
    const { signal, secondInterrupt } = catchInterrupts();
    void aborted(signal).then(() => warn('cleaning up. Ctrl-C again leaves that to "closeout cleanup"'));
    void secondInterrupt.then(() => cutShort(context, session.runId, flags)).then(() => process.exit(125));
    try {
      const record = await session.finish({ exitCode, out });
      for (const text of artifactNotes(record, flags)) warn(text);
      await conclude(record, flags);
      return exitCodeOf(record);
    } catch (error) {
      // A folder that cannot be written is refused while the session is still open.
      if (error instanceof CloseoutError && error.code === 'bad-request') throw error;
      reportFailure(error, 125);
      await cutShort(context, session.runId, flags);
      return 125;
    }
  });
}
