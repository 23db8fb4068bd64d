import type { RunEvent } from '../../events/event.js';
import { chartEventType } from '../../machines/position.js';

/** An event as the viewer gets it. */
export interface Summary {
  readonly type: string;
  readonly seq: number;
  readonly at: string;
  readonly [detail: string]: string | number | boolean | null;
}

const counters = ['command', 'exitCode', 'durationMs', 'item', 'bytes', 'billedMicros'];

/**
 * The viewer is someone else's page, so it gets closed enums and counters only. A variable's value can be in a
 * command, a parameter or an error's text as well as in `env`, and no list of fields to remove would be complete.
 */
export function summaryOf(event: RunEvent): Summary {
  const { data } = event;
  const details: Record<string, string | number | boolean> = {};
  for (const [key, value] of Object.entries('result' in data ? data.result : data)) {
    if (counters.includes(key) && typeof value === 'number') details[key] = value;
  }
  if ('call' in data) details.call = data.call;
  if ('error' in data && typeof data.error === 'object' && data.error !== null) details.error = data.error.kind;
  if (event.type === 'task.failed' || event.type === 'artifacts.refused') details.reason = event.data.reason;
  if (event.type === 'task.cancelled' && event.data.reason) details.reason = event.data.reason;
  if (event.type === 'task.unresolved') details.cause = event.data.cause;
  if (event.type === 'task.threw') details.byPlatform = event.data.byPlatform;
  if (event.type === 'task.interrupted') details.by = event.data.by;
  return { type: chartEventType(event), seq: event.seq, at: event.at, ...details };
}
