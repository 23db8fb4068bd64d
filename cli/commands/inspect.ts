import { existsSync } from 'node:fs';
import type { Inspector } from '../../views/inspector/index.js';
import { withController } from '../context.js';
import type { CommonFlags } from '../flags/run.js';
import { aborted, catchInterrupts } from '../signals.js';
import { stdout, warn } from '../streams.js';
import { simulateFile } from './simulate.js';

interface InspectFlags extends CommonFlags {
  readonly port?: number;
}

/** `show` may go on until its signal aborts. */
async function serve(
  { port }: InspectFlags,
  show: (inspector: Inspector, signal: AbortSignal) => unknown,
): Promise<number> {
  const { startInspector } = await import('../../views/inspector/index.js');
  const inspector = await startInspector({ port, keepAlive: true });
  const { signal } = catchInterrupts();
  await stdout.lines([inspector.url]);
  warn('open that address in a browser on this machine. Ctrl-C ends this');
  await Promise.all([show(inspector, signal), aborted(signal)]).finally(inspector.close);
  return 0;
}

export async function inspect(flags: InspectFlags, target: string): Promise<number> {
  // No run's id has a slash, but one may end in ".json".
  const isFile = target.includes('/') || (/\.json$/i.test(target) && existsSync(target));
  if (isFile) {
    const { events } = await simulateFile(target, flags);
    return serve(flags, (inspector) => inspector.replay(events));
  }
  return withController(flags, async (controller) => {
    const runId = await controller.find(target);
    const history = await controller.events(runId);
    return serve(flags, async (inspector, signal) => {
      // An open run, such as a session, moves on in other processes.
      const shown = inspector.observer(runId, history);
      for await (const event of controller.follow(runId, { afterSeq: history.length, signal })) shown.event?.(event);
    });
  });
}
