import { type FSWatcher, watch } from 'node:fs';

const FIRST_PAUSE_MS = 2;
const LONGEST_PAUSE_MS = 250;

/**
 * Looks until there is something, or `waitMs` has passed. A change in one of the folders wakes it at once. A
 * process's death changes no file, so it also looks again after pauses that start short after each change.
 */
export async function waitFor<Value>(
  look: () => Value | undefined | Promise<Value | undefined>,
  options: { readonly folders: readonly string[]; readonly waitMs: number; readonly signal: AbortSignal },
): Promise<Value | undefined> {
  const { folders, waitMs, signal } = options;
  const until = performance.now() + waitMs;
  const first = await look();
  if (first !== undefined || waitMs <= 0) return first;
  let pauseMs = FIRST_PAUSE_MS;
  let resume = (): void => {};
  const wake = (): void => {
    pauseMs = FIRST_PAUSE_MS;
    resume();
  };
  const watchers = folders.flatMap((folder) => tryWatch(folder, wake) ?? []);
  signal.addEventListener('abort', wake);
  try {
    while (performance.now() < until) {
      signal.throwIfAborted();
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(pauseMs, until - performance.now()));
        pauseMs = Math.min(pauseMs * 1.5, LONGEST_PAUSE_MS);
        resume = () => {
          clearTimeout(timer);
          resolve();
        };
      });
      const value = await look();
      if (value !== undefined) return value;
    }
    return undefined;
  } finally {
    signal.removeEventListener('abort', wake);
    for (const watcher of watchers) watcher.close();
  }
}

/** Settles as the promise does, unless the signal aborts first. */
export function unlessAborted<Value>(promise: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort, { once: true });
    promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

function tryWatch(folder: string, wake: () => void): FSWatcher | undefined {
  try {
    return watch(folder, wake).on('error', wake);
  } catch {
    // The folder has gone, or the system has no watches left. The pauses still find every change.
    return undefined;
  }
}
