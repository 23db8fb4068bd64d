import { existsSync } from 'node:fs';
import type { RunEvent } from '../../events/event.js';
import { startInspector } from '../../views/inspector/index.js';
import { withController } from '../context.js';
import type { CommonFlags } from '../flags/run.js';
import { aborted, catchInterrupts } from '../signals.js';
import { stdout, warn } from '../streams.js';
import { simulateFile } from './simulate.js';

interface InspectFlags extends CommonFlags {
  readonly port?: number;
}

async function serve(events: readonly RunEvent[], { port }: InspectFlags): Promise<number> {
  const inspector = await startInspector({ port, keepAlive: true });
  const { signal } = catchInterrupts();
  inspector.replay(events);
  await stdout.lines([inspector.url]);
  warn('open that address in a browser on this machine. Ctrl-C ends this');
  await aborted(signal);
  await inspector.close();
  return 0;
}

export async function inspect(flags: InspectFlags, target: string): Promise<number> {
  // No run's id has a slash, but one may end in ".json".
  const isFile = target.includes('/') || (/\.json$/i.test(target) && existsSync(target));
  if (isFile) return serve((await simulateFile(target, flags)).events, flags);
  return withController(flags, async (controller) =>
    serve(await controller.events(await controller.find(target)), flags),
  );
}
