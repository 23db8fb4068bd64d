import { policy } from '../../events/policy.js';

// The search keeps no real times. It only records whether each due time has passed, comes soon, or is too far off to
// wait for. The present is always `now`, and a move brings one due time closer. Moves come in any order, so one search
// covers every choice of durations.

export const now = 1000;
export const past = 0;
export const near = now + 1;
export const far = now + 1_000_000_000;

export function rounded(moment: number): number {
  if (moment <= now) return past;
  return moment - now <= policy.patienceMs ? near : far;
}

export function closer(moment: number): number {
  return moment === far ? near : past;
}
