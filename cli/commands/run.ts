import type { Inspector } from '../../views/inspector/index.js';
import { chooseBackend } from '../choose-backend.js';
import { type CliContext, inContext } from '../context.js';
import { reportFailure } from '../failures.js';
import type { RunFlags } from '../flags/run.js';
import { conclude } from '../run/conclude.js';
import { cutShort, leaveAtOnce } from '../run/cut-short.js';
import { startingOptions } from '../run/env.js';
import { exitCodeOf } from '../run/exit-code.js';
import { RunProgress } from '../run/progress.js';
import { passMs, quickPass } from '../run/quick-pass.js';
import { requestOf } from '../run/request.js';
import { Screen } from '../run/screen.js';
import { ownStdin, unreadStdin } from '../run/stdin.js';
import { toolHints } from '../run/tool-hints.js';
import { artifactNotes, unmatchedIncludes } from '../run/warnings.js';
import { aborted, atMost, catchInterrupts } from '../signals.js';
import { stderr, warn } from '../streams.js';

async function drive(
  context: CliContext,
  flags: RunFlags,
  argv: readonly string[],
  inspector?: Inspector,
): Promise<number> {
  const { options } = context.config;
  const backend = await chooseBackend(context.config, flags);
  const request = requestOf(flags, argv, backend);
  const screen = new Screen(flags);
  const progress = new RunProgress(screen, flags.quiet ?? false);
  const controller = context.controller(backend, {
    ...startingOptions(flags, context.config),
    observers: [...(options.observers ?? []), ...(inspector ? [inspector.observer] : [])],
  });

  const { signal, secondInterrupt, release } = catchInterrupts();
  void aborted(signal).then(() => {
    screen.stopWaitingForReader();
    screen.note('cancelling, and cleaning up. Ctrl-C again leaves that to "closeout cleanup"');
  });
  const pass = quickPass(context, backend, progress.say);
  await atMost(passMs, pass);

  for (const text of unmatchedIncludes(request)) screen.note(text);
  const { onEvent, onProgress } = progress;
  const running = controller.run(
    { ...request, stdin: flags.stdin && ownStdin(signal) },
    { signal, onEvent, onProgress, onOutput: screen.output, out: flags.out },
  );
  const left = secondInterrupt.then(() => undefined);
  const ended = await Promise.race([Promise.allSettled([running]), left]);
  screen.stop();
  if (ended === undefined) return leaveAtOnce(context, progress.runId, flags);
  await Promise.all([controller.close(), atMost(passMs, pass)]);
  release();

  const [result] = ended;
  if (result.status === 'rejected') {
    // A run that is cancelled while it waits for its standard input is never logged.
    if (signal.aborted && result.reason === signal.reason) return 130;
    const exitCode = reportFailure(result.reason, 125);
    if (progress.runId !== undefined) await cutShort(context, progress.runId, flags);
    return exitCode;
  }
  const record = result.value;
  for (const text of [...toolHints(record, request, backend), ...unreadStdin(flags), ...artifactNotes(record, flags)])
    screen.note(text);
  await conclude(record, flags);
  return exitCodeOf(record);
}

async function inspected(context: CliContext, flags: RunFlags, argv: readonly string[]): Promise<number> {
  const { startInspector } = await import('../../views/inspector/index.js');
  const inspector = await startInspector({ keepAlive: true });
  warn(`inspector: ${inspector.url}`);
  try {
    const exitCode = await drive(context, flags, argv, inspector);
    // The inspector stays up on a terminal, since most runs are over before a person has opened the page.
    if (process.stdin.isTTY && stderr.stream.isTTY && exitCode !== 2 && exitCode !== 130) {
      warn('the inspector stays up until Ctrl-C');
      await aborted(catchInterrupts().signal);
    }
    return exitCode;
  } finally {
    await inspector.close();
  }
}

export async function run(flags: RunFlags, argv: readonly string[]): Promise<number> {
  if (flags.enqueue) return (await import('../run/enqueue.js')).enqueue(flags, argv);
  // Whatever the quick pass has not finished by the end is left for the next one.
  return inContext(flags, (context) => (flags.inspect ? inspected : drive)(context, flags, argv), 0);
}
