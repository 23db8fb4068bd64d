import { policy } from '../events/policy.js';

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
  const jitter = 0.5 + (hash >>> 0) / 2 ** 33;
  return now + Math.round(jitter * Math.min(policy.firstBackoffMs * 2 ** (budget - left - 1), policy.maxBackoffMs));
}

export function pollMs(polls: number): number {
  return Math.min(policy.firstPollMs * 2 ** polls, policy.maxPollMs);
}

/** Whether a moment is too far off for a region to wait for it. */
export function isFar(moment: number, now: number): boolean {
  return moment - now > policy.patienceMs;
}
