import { CloseoutError } from '../../events/errors.js';
import { messageOf } from '../../util/message-of.js';
import { BlobsUnavailable } from '../runtime/blobs-check.js';
import { safeOnError } from '../runtime/hooks.js';
import type { WorkerLogger } from './log.js';

const quietMs = 60_000;
/** Two heartbeats of a claim or a lease. */
const recoveryMs = 4000;

/** Something that a worker needs, and that does not work. */
export interface Outage {
  /** `database`, `blobs`, or `backend NAME`. */
  readonly of: string;
  /** In ISO 8601 and UTC. */
  readonly since: string;
  readonly cause: string;
}

/** The part of the store that an error shows to be down, if any. */
export function outageOf(error: unknown): 'database' | 'blobs' | undefined {
  if (error instanceof BlobsUnavailable) return 'blobs';
  return error instanceof CloseoutError && error.code === 'store-unavailable' ? 'database' : undefined;
}

/** Logs a worker's errors and passes them on. In an outage every run and loop fails alike, so only its ends are logged. */
export class Outages {
  readonly #log: WorkerLogger;
  readonly #report: (error: unknown) => void;
  readonly #open = new Map<string, { readonly outage: Outage; seenAt: number }>();
  readonly #reportedAt = new Map<string, number>();
  #isMuted = false;

  constructor(log: WorkerLogger, report: (error: unknown) => void = () => {}) {
    this.#log = log;
    this.#report = safeOnError(report);
  }

  readonly onError = (error: unknown): void => {
    const of = outageOf(error);
    if (of === undefined) return this.#error(error);
    this.failed(of, error);
    if (this.#isDue(of)) this.#report(error);
  };

  /** For an error that keeps coming. One of each kind is passed on in a minute. */
  seldom(kind: string, error: unknown): void {
    if (this.#isDue(kind)) this.#error(error);
  }

  #error(error: unknown): void {
    this.#log.error({ event: 'error' }, messageOf(error));
    this.#report(error);
  }

  #isDue(kind: string): boolean {
    const now = performance.now();
    if (this.#isMuted || now < (this.#reportedAt.get(kind) ?? -Infinity) + quietMs) return false;
    this.#reportedAt.set(kind, now);
    return true;
  }

  failed(of: string, error: unknown): void {
    const known = this.#open.get(of)?.outage;
    const outage = { of, since: known?.since ?? new Date().toISOString(), cause: messageOf(error) };
    this.#open.set(of, { outage, seenAt: performance.now() });
    if (!known && !this.#isMuted) logOutage(this.#log, of, outage.cause);
  }

  /** One call that works does not end an outage while others still fail, as reads work on a full disk. */
  worked(of: string): void {
    if (this.isRecent(of) || !this.#open.delete(of) || this.#isMuted) return;
    logOutage(this.#log, of, undefined);
  }

  isRecent(of: string): boolean {
    return performance.now() < (this.#open.get(of)?.seenAt ?? -Infinity) + recoveryMs;
  }

  list(): Outage[] {
    return [...this.#open.values()].map(({ outage }) => outage);
  }

  /** For a worker that has stopped. A sweep that it left behind fails when the store closes, which is no news. */
  mute(): void {
    this.#isMuted = true;
  }
}

/** With no cause, the outage is over. */
export function logOutage(log: WorkerLogger, of: string, cause: string | undefined): void {
  if (cause === undefined) log.info({ event: 'outage.ended', of }, `the outage is over: ${of}`);
  else log.error({ event: 'outage.began', of, cause }, `an outage has begun: ${of}`);
}
