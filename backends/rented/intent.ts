import { hash } from 'node:crypto';
import type { Intent } from '../provider.js';

const HOUR_MS = 3_600_000;

/** The intent's key, in a length and an alphabet that every API takes. */
export function replayKey({ idempotencyKey }: Intent): string {
  return hash('sha256', idempotencyKey);
}

/**
 * The time to live, for an API that takes no moment. Such an API refuses a replayed key whose body differs, so this
 * cannot be the time that is left. An intent that no controller made may lack a lifetime, and then gets whole hours.
 */
export function secondsToLive({ lifetimeMs, expiresAt }: Intent): number {
  const wholeHoursMs = Math.max(1, Math.ceil((expiresAt - Date.now()) / HOUR_MS)) * HOUR_MS;
  return Math.ceil((lifetimeMs ?? wholeHoursMs) / 1000);
}
