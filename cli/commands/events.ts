import type { Controller } from '../../controller/controller.js';
import type { RunEvent } from '../../events/event.js';
import { cloudEvent } from '../../views/cloudevents.js';
import { timeline } from '../../views/timeline.js';
import { withController } from '../context.js';
import { badUsage } from '../failures.js';
import type { CommonFlags } from '../flags/run.js';
import { printJsonArray, stdout } from '../streams.js';

interface EventsFlags extends CommonFlags {
  readonly format?: 'jsonl' | 'cloudevents' | 'timeline';
  readonly follow?: boolean;
}

async function* logOf(controller: Controller, runId: string, { follow }: EventsFlags): AsyncIterable<RunEvent> {
  const checked = await controller.events(runId);
  yield* checked;
  if (follow) yield* controller.follow(runId, { afterSeq: checked.length });
}

async function* shaped(log: AsyncIterable<RunEvent>, { format }: EventsFlags): AsyncIterable<unknown> {
  let first: RunEvent | undefined;
  for await (const event of log) {
    first ??= event;
    yield format === 'cloudevents' ? cloudEvent(event) : format === 'timeline' ? timeline([first, event])[1] : event;
  }
}

export function events(flags: EventsFlags, prefix: string): Promise<number> {
  if (flags.json && flags.format === 'timeline') throw badUsage('A timeline is text. Leave out --json.');
  return withController(flags, async (controller) => {
    const items = shaped(logOf(controller, await controller.find(prefix), flags), flags);
    if (flags.json) return printJsonArray(items).then(() => 0);
    for await (const item of items) {
      await stdout.lines([typeof item === 'string' ? item : JSON.stringify(item)]);
      if (stdout.closed) break;
    }
    return 0;
  });
}
