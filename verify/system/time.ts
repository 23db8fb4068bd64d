import { policy } from '../../events/policy.js';

// Time stands still at `now`, and every moment is one of three: past, near enough to wait for, or too far. Time passes
// by bringing one moment closer, in any order, which covers every choice of durations at once.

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
