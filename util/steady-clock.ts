import type { Clock } from './clock.js';

/**
 * A clock that never runs backwards, and never reads less than `fromMs`. While the given clock is behind, as when it has
 * been set back, time moves on as this one's timers fire. So a wait ends when it should, and nothing ends early.
 */
export function steadyClock(clock: Clock, fromMs = 0): Clock {
  let latest = fromMs;
  const now = (): number => {
    latest = Math.max(latest, clock.now());
    return latest;
  };
  return {
    now,
    after(ms, callback) {
      const endsAt = now() + Math.ceil(ms);
      return clock.after(ms, () => {
        // A timer may fire a moment early, and then the clock is not behind at all.
        if (endsAt - clock.now() > 1000) latest = Math.max(latest, endsAt);
        callback();
      });
    },
  };
}
