import type { CallName, Failure } from '../../events/command.js';
import { policy } from '../../events/policy.js';
import { backoffMs } from '../../util/backoff.js';
import type { Clock } from '../../util/clock.js';
import { messageOf } from '../../util/message-of.js';
import { steadyClock } from '../../util/steady-clock.js';
import { isProviderError } from './call.js';

/** Asks a driver to try again. With a failure, its waiting call is to fail in that way without being sent. */
export type Waiter = (shared?: Failure) => void;

/**
 * Permission to make one call. Give it back with the failure, if that says something about the whole scope. A call that
 * `goOn` asks for gets the place before those of its kind that wait, so a run under way does not queue at each step.
 * That does not hold after a call that saves files.
 */
export type Pass = (failure?: Failure, goOn?: () => void) => void;

/** Whether a failure may be the whole scope's. One host's broken connection is not. */
export function isScopeWide(error: unknown, ofHostCall: boolean): boolean {
  if (!isProviderError(error)) return !ofHostCall;
  return !error.resourceOnly && (error.kind === 'try-later' || (error.kind === 'unknown' && !ofHostCall));
}

/** The kinds of call, in the order in which they get a free place. */
const kinds = ['ending', 'teardown', 'saving', 'starting'] as const;
type Kind = (typeof kinds)[number];

function kindOf(call: CallName): Kind {
  if (['listFiles', 'readFile', 'readFiles', 'readWorkspace'].includes(call)) return 'saving';
  if (call === 'stop' || call === 'finish') return 'ending';
  return ['identify', 'create', 'change', 'handshake', 'stage'].includes(call) ? 'starting' : 'teardown';
}

/** A call that has taken this long no longer keeps out calls of another kind, so a stop never waits for uploads. */
const longCallMs = 1000;

/** Failures from this many runs, with no success between, count as an outage of the scope. */
const runsInAnOutage = 3;

/**
 * Stands between this controller's runs and one provider scope. It caps the calls at once, and in an outage lets one
 * call through at a time, with one backoff. That call's failure counts as a try for every run that was waiting, so
 * the runs come to rest as they would alone, and the provider sees a handful of calls.
 */
export class ScopeGate {
  readonly #clock: Clock;
  readonly #maxCalls: number;
  readonly #underWay = new Set<{ readonly kind: Kind; readonly since: number }>();
  readonly #queued: Record<Kind, Set<Waiter>> = {
    ending: new Set(),
    teardown: new Set(),
    saving: new Set(),
    starting: new Set(),
  };
  #cancelRecount: (() => void) | undefined;
  readonly #heldBack = new Set<Waiter>();
  readonly #failingRuns = new Set<string>();
  readonly #failingCalls = new Set<CallName>();
  #rounds = 0;
  #nextTrialAt = 0;
  #trying = false;
  #cancelTimer: (() => void) | undefined;
  /** No timer runs for a pause, so the steady clock could stand still in it. It goes by the wall clock. */
  #pause: { until: number; readonly lengthMs: number; readonly message: string } | undefined;
  readonly #wall: Clock;

  constructor(clock: Clock, maxCalls: number) {
    this.#clock = steadyClock(clock);
    this.#wall = clock;
    this.#maxCalls = maxCalls;
  }

  /** What is left of the pause. If the clock has been set back, the pause starts again and no more. */
  #pauseLeftMs(): number {
    if (this.#pause === undefined) return 0;
    const now = this.#wall.now();
    this.#pause.until = Math.min(this.#pause.until, now + this.#pause.lengthMs);
    const leftMs = this.#pause.until - now;
    if (leftMs <= 0) this.#pause = undefined;
    return Math.max(0, leftMs);
  }

  /** A pass, a failure to take in place of the call, or undefined: then `waiter` is called when to ask again. */
  enter(runId: string, call: CallName, waiter: Waiter): Pass | Failure | undefined {
    const now = this.#clock.now();
    const retryAfterMs = this.#pauseLeftMs();
    if (this.#pause !== undefined) {
      return {
        kind: 'try-later',
        message: `not sent: ${this.#pause.message}`,
        retryAfterMs,
        unsent: true,
      };
    }
    const isTrial = this.#failingRuns.size >= runsInAnOutage && this.#failingCalls.has(call);
    if (isTrial && (this.#trying || now < this.#nextTrialAt)) {
      this.#heldBack.add(waiter);
      if (!this.#trying) this.#cancelTimer ??= this.#clock.after(this.#nextTrialAt - now, () => this.#release());
      return undefined;
    }
    const kind = kindOf(call);
    if (this.#nextKind(kind) !== kind) {
      this.#queued[kind].add(waiter);
      this.#recountLater();
      return undefined;
    }
    const place = { kind, since: now };
    this.#underWay.add(place);
    this.#trying ||= isTrial;
    return (failure, goOn) => {
      this.#underWay.delete(place);
      this.#leave(runId, call, isTrial, failure);
      // A run may save thousands of files, one call each, and must not keep the others out for all of them.
      if (kind === 'saving') this.#admitQueued();
      try {
        goOn?.();
      } finally {
        this.#admitQueued();
      }
    };
  }

  /** The first kind that has room, among those that wait and the one that is asking. */
  #nextKind(asking?: Kind): Kind | undefined {
    return kinds.find((kind) => (kind === asking || this.#queued[kind].size > 0) && this.#hasRoom(kind));
  }

  #hasRoom(kind: Kind): boolean {
    let counted = this.#underWay.size;
    if (counted < this.#maxCalls) return true;
    const longBefore = this.#clock.now() - longCallMs;
    // The calls are in the order of their start, so the long ones come first.
    for (const other of this.#underWay) {
      if (other.since > longBefore) break;
      if (other.kind !== kind) counted--;
    }
    return counted < this.#maxCalls;
  }

  #admitQueued(): void {
    for (let kind = this.#nextKind(); kind !== undefined; kind = this.#nextKind()) {
      const waiter = this.#queued[kind].values().next().value as Waiter;
      this.#queued[kind].delete(waiter);
      waiter();
    }
    this.#recountLater();
  }

  /** While calls wait, those under way may become long and so make room. */
  #recountLater(): void {
    if (kinds.every((kind) => this.#queued[kind].size === 0)) {
      this.#cancelRecount?.();
      this.#cancelRecount = undefined;
      return;
    }
    this.#cancelRecount ??= this.#clock.after(longCallMs, () => {
      this.#cancelRecount = undefined;
      this.#admitQueued();
    });
  }

  /** As `enter`, for a caller that has nothing else to do meanwhile. An abort ends the wait with a failure. */
  wait(runId: string, call: CallName, signal: AbortSignal): Promise<Pass | Failure> {
    return new Promise((resolve) => {
      const ask: Waiter = (shared) => {
        const answer = shared ?? this.enter(runId, call, ask);
        if (answer !== undefined) resolve(answer);
      };
      signal.addEventListener('abort', () => {
        this.forget(ask);
        resolve({ kind: 'try-later', message: `not sent: ${messageOf(signal.reason)}`, unsent: true });
      });
      ask();
    });
  }

  /** For a driver that has stopped. */
  forget(waiter: Waiter): void {
    for (const kind of kinds) this.#queued[kind].delete(waiter);
    this.#recountLater();
    if (this.#heldBack.delete(waiter) && this.#heldBack.size === 0) this.#release();
  }

  #leave(runId: string, call: CallName, wasTrial: boolean, failure: Failure | undefined): void {
    const now = this.#clock.now();
    if (wasTrial) this.#trying = false;

    if (failure === undefined) {
      const recovered = this.#failingCalls.delete(call);
      if (recovered && this.#failingCalls.size === 0) {
        this.#failingRuns.clear();
        this.#rounds = 0;
      }
      if (recovered) this.#nextTrialAt = 0;
      if (recovered || wasTrial) this.#release();
    } else {
      if (this.#failingRuns.size < runsInAnOutage) this.#failingRuns.add(runId);
      this.#failingCalls.add(call);
      const { retryAfterMs: lengthMs = 0, message } = failure;
      if (lengthMs > this.#pauseLeftMs()) this.#pause = { until: this.#wall.now() + lengthMs, lengthMs, message };
      if (wasTrial) this.#rounds++;
      if (wasTrial || this.#rounds === 0) {
        this.#nextTrialAt = now + backoffMs(policy.retries, this.#rounds);
      }
      if (wasTrial)
        this.#release({ ...failure, kind: 'try-later', message: `not sent: ${failure.message}`, unsent: true });
    }
  }

  #release(shared?: Failure): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    const waiters = [...this.#heldBack];
    this.#heldBack.clear();
    for (const waiter of waiters) waiter(shared);
  }
}
