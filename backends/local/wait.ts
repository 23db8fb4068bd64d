import { type FSWatcher, watch } from 'node:fs';
import { type Backoff, backoffMs } from '../../util/backoff.js';

const LOOK_BACKOFF: Backoff = { firstMs: 2, maxMs: 250, factor: 1.5 };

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
  let pauses = 0;
  let resume = (): void => {};
  const wake = (): void => {
    pauses = 0;
    resume();
  };
  const watchers = folders.flatMap((folder) => tryWatch(folder, wake) ?? []);
  signal.addEventListener('abort', wake);
  try {
    while (performance.now() < until) {
      signal.throwIfAborted();
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, Math.min(backoffMs(LOOK_BACKOFF, pauses++), until - performance.now()));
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

function tryWatch(folder: string, wake: () => void): FSWatcher | undefined {
  try {
    return watch(folder, wake).on('error', wake);
  } catch {
    // The folder has gone, or the system has no watches left. The pauses still find every change.
    return undefined;
  }
}
