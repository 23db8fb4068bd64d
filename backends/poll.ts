import { setTimeout as sleep } from 'node:timers/promises';
import { type Backoff, backoffMs } from '../util/backoff.js';

/** Calls `look` until it gives something other than undefined, and pauses between the calls. An abort rejects. */
export async function poll<Value>(
  look: () => Value | undefined | Promise<Value | undefined>,
  schedule: Backoff,
  signal?: AbortSignal,
): Promise<Value> {
  for (let pauses = 0; ; pauses++) {
    const value = await look();
    if (value !== undefined) return value;
    await sleep(backoffMs(schedule, pauses), undefined, { signal });
  }
}
