import type { NewEvent } from '../../events/event.js';
import { triesSpent } from '../../machines/due.js';

function regionOf({ type, data }: NewEvent): string {
  return 'name' in data ? data.name : type.slice(0, type.indexOf('.'));
}

/**
 * The event, with the true reason if it says that no tries are left after a refusal. A refusal takes all of a step's
 * tries, and the core keeps no more than that, since the proof would have to tell the two apart in every state.
 */
export function reworded(event: NewEvent, earlier: readonly NewEvent[]): NewEvent {
  const { data } = event;
  if (!('detail' in data) || !data.detail?.endsWith(triesSpent)) return event;
  const last = earlier.findLast((other) => 'error' in other.data && regionOf(other) === regionOf(event));
  const error = last && 'error' in last.data ? last.data.error : null;
  if (typeof error !== 'object' || error?.kind !== 'refused') return event;
  return { ...event, data: { ...data, detail: data.detail.replace(triesSpent, 'the call was refused') } } as NewEvent;
}
