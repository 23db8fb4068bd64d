import type { ExecOptions } from '../../controller/requests/request.js';
import type { SandboxSession } from '../../controller/sessions/session.js';
import { signalNumber } from '../run/exit-code.js';
import { Screen } from '../run/screen.js';
import { aborted } from '../signals.js';
import { stdout } from '../streams.js';
import { duration } from '../text/words.js';

/** What a shell gives for a command whose reader has left. */
const brokenPipe = 141;

/** Runs a command with its two streams on this process's own, and gives the code to exit with. */
export async function streamed(
  session: SandboxSession,
  argv: readonly string[],
  options: ExecOptions & { readonly signal: AbortSignal },
): Promise<number> {
  const screen = new Screen({ quiet: true });
  const readerLeft = new AbortController();
  const signal = AbortSignal.any([options.signal, readerLeft.signal]);
  void aborted(signal).then(() => screen.stopWaitingForReader());
  const result = await session.exec(argv, {
    ...options,
    signal,
    async onOutput(chunk) {
      await screen.output(chunk);
      if (stdout.closed) readerLeft.abort();
    },
  });
  if (options.signal.aborted && result.signal !== null) return 130;
  if (readerLeft.signal.aborted && result.signal !== null) return brokenPipe;
  // The end of the whole session looks like any other signal. One more call tells them apart, and throws if it was that.
  if (result.signal !== null && !result.timedOut) await session.listFiles('.closeout-no-such-file');
  if (result.lostOutput) {
    screen.note(
      'some output is missing, since it came faster than it was read. Write it to a file, and use "closeout cp"',
    );
  }
  if (result.timedOut) {
    screen.note(`the command timed out${options.timeoutMs ? ` after ${duration(options.timeoutMs)}` : ''}`);
    return 124;
  }
  if (result.signal !== null) return 128 + signalNumber(result.signal);
  return result.exitCode === 0 && !result.lostOutput ? 0 : result.exitCode || 125;
}
