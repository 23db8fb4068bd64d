import type { Clock } from '../util/clock.js';

/** A clock that jumps to its next timer whenever nothing else can happen, so that hours pass in milliseconds. */
export interface VirtualClock extends Clock {
  /** The same object, except that time stands still during each of its async calls. Use it for all real I/O. */
  still<Target extends object>(target: Target): Target;
}

interface Timer {
  readonly at: number;
  readonly callback: () => void;
}

/** Makes a virtual clock. By default it starts at 2026-01-05T10:00:00Z. */
export function virtualClock(startMs: number = Date.UTC(2026, 0, 5, 10)): VirtualClock {
  /** Latest first, and among equals the one set first is last. */
  const timers: Timer[] = [];
  let now = startMs;
  let holds = 0;
  let ticking = false;

  // One timer for each turn of the event loop, so that every promise that it settles runs before the next.
  function tick(): void {
    if (ticking || holds > 0 || timers.length === 0) return;
    ticking = true;
    setImmediate(() => {
      ticking = false;
      const timer = holds > 0 ? undefined : timers.pop();
      now = Math.max(now, timer?.at ?? now);
      timer?.callback();
      tick();
    });
  }

  function hold<Result>(work: Promise<Result>): Promise<Result> {
    holds++;
    return work.finally(() => {
      holds--;
      tick();
    });
  }

  return {
    now: () => now,
    after(ms, callback) {
      const timer = { at: now + Math.max(0, ms), callback };
      timers.splice(timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
      tick();
      return () => {
        const index = timers.indexOf(timer);
        if (index >= 0) timers.splice(index, 1);
      };
    },
    still: (target) =>
      aroundCalls(target, (call) => {
        const result = call();
        return result instanceof Promise ? hold(result) : result;
      }),
  };
}

/** The same object with each method call wrapped, and a store's `blobs` and a host's `sessions` too. */
export function aroundCalls<Target extends object>(target: Target, around: (call: () => unknown) => unknown): Target {
  return new Proxy(target, {
    get(object, key) {
      const value: unknown = Reflect.get(object, key);
      if (typeof value === 'function') return (...args: unknown[]) => around(() => value.apply(object, args));
      return value && (key === 'blobs' || key === 'sessions') ? aroundCalls(value as object, around) : value;
    },
  });
}
