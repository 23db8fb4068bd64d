import type { Command } from '../events/command.js';
import type { NewEvent } from '../events/event.js';

/** One thing for a driver to do: step `event` and then, if there is a command, make the call. */
export interface Due {
  /** The region that it belongs to. */
  readonly region: string;
  /** In epoch milliseconds. It is due from `at`, and no longer from `until`. */
  readonly at: number;
  // Put it before a spread: V8 makes a new hidden class each time that it adds a property to a copy.
  readonly until?: number;
  /** It is listed only while the run has something else to do. A run does not stay awake for it. */
  readonly passive?: boolean;
  readonly event: NewEvent;
  /** If it changes the world, `event` is its intent, and must be committed first. */
  readonly command?: Command;
}

/** Whether to do it at `now`, in epoch milliseconds. */
export function isDue({ at, until }: Due, now: number): boolean {
  return at <= now && (until === undefined || now < until);
}

/** An event that needs no call and no wait. */
export function atOnce(region: string, event: NewEvent): Due[] {
  return [{ region, at: 0, event }];
}

export const longRetryAfter = 'the provider asked for a long pause';
export const triesSpent = 'no tries are left';
