import type { Command } from '../events/command.js';
import { policy } from '../events/policy.js';
import { backoffMs } from '../util/backoff.js';

/** A call that was sent and has no reply yet. */
export interface InFlightCall {
  readonly call: Command['call'];
  /** It was sent before `visibleAt`, so finding nothing does not count. */
  readonly early: boolean;
  /** For a search: it was sent once no create could land. For a transfer: once the lifetime had ended. */
  readonly final: boolean;
  /** The driver that sent it is gone. */
  readonly lost: boolean;
}

/** What every region keeps about its calls. A region has at most one in flight. */
export interface CallState {
  readonly inFlight: InFlightCall | null;
  /** Tries left for the present step. */
  readonly tries: number;
  /** The end of the backoff, or the next poll. */
  readonly dueAt: number;
  /** How many polls have gone out in a row. The pause before the next one grows with it. */
  readonly polls: number;
}

/** Spread this last in a literal: V8 is slow to add a property to a copy, and to copy the result. */
export function freshCalls(tries: number): CallState {
  return { inFlight: null, tries, dueAt: 0, polls: 0 };
}

export function sentCall(call: Command['call'], { early = false, final = false } = {}): InFlightCall {
  return { call, early, final, lost: false };
}

/** The present moment, and what a fold needs to space out a region's calls. */
export interface Pace {
  readonly now: number;
  /** The full budget of tries. */
  readonly budget: number;
  /** Differs between runs, so that they do not retry in step. The core has no other source of jitter. */
  readonly seed: string;
}

/** When to try again, with this many tries left. With none left there is nothing to wait for. */
export function backoffAt({ now, budget, seed }: Pace, left: number): number {
  if (left <= 0) return now;
  let hash = left;
  for (let i = 0; i < seed.length; i++) hash = Math.imul(hash ^ seed.charCodeAt(i), 0x01000193);
  return now + backoffMs(policy.retries, budget - left - 1, (hash >>> 0) / 2 ** 32);
}

export function pollMs(polls: number): number {
  return backoffMs(policy.polls, polls);
}

/** Whether a moment is too far off for a region to wait for it. */
export function isFar(moment: number, now: number): boolean {
  return moment - now > policy.patienceMs;
}
