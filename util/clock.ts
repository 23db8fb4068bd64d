/** The controller's only source of time. */
export interface Clock {
  /** In epoch milliseconds. */
  now(): number;
  /** Calls back after this long, unless the function that it returns is called first. With 0, at the end of the tick. */
  after(ms: number, callback: () => void): () => void;
  /** Repeats a background poll, until the function that it returns is called. By default, polls run on real time. */
  every?(ms: number, callback: () => void): () => void;
}

/** Waits for this long, or until the signal aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const wake = (): void => {
      cancel();
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const cancel = clock.after(ms, wake);
    signal?.addEventListener('abort', wake);
  });
}
