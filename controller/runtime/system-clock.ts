import type { Clock } from '../../util/clock.js';

/** Node fires a longer timer at once. Waking early is harmless, since a driver asks again what is due. */
const longestTimerMs = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: Date.now,
  after(ms, callback) {
    if (ms <= 0) {
      const immediate = setImmediate(callback);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(callback, Math.min(ms, longestTimerMs));
    return () => clearTimeout(timer);
  },
};

function inRealTime(ms: number, callback: () => void): () => void {
  const timer = setInterval(callback, ms).unref();
  return () => clearInterval(timer);
}

/** How a clock repeats a background poll, which keeps no process alive. */
export function everyOf(clock: Clock): NonNullable<Clock['every']> {
  return clock.every?.bind(clock) ?? inRealTime;
}
