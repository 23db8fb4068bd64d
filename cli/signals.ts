import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const names = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Two SIGINTs within this time count as one. Under npm, a Ctrl-C comes from the terminal and again from npm. */
const duplicateWithinMs = 300;

export interface Interrupts {
  /** Aborts at the first SIGINT, SIGTERM or SIGHUP. */
  readonly signal: AbortSignal;
  /** Resolves at a Ctrl-C after the first signal. SIGTERM and SIGHUP are often sent twice, so they do not count. */
  readonly secondInterrupt: Promise<void>;
  /** Lets signals end the process again. */
  release(): void;
}

export async function aborted(signal: AbortSignal): Promise<void> {
  if (!signal.aborted) await once(signal, 'abort');
}

export function catchInterrupts(): Interrupts {
  const first = new AbortController();
  let firstAt = 0;
  let onSecondInterrupt: () => void;
  const secondInterrupt = new Promise<void>((resolve) => {
    onSecondInterrupt = resolve;
  });
  function listener(name: NodeJS.Signals): void {
    if (!first.signal.aborted) {
      firstAt = performance.now();
      first.abort();
    } else if (name === 'SIGINT' && performance.now() - firstAt > duplicateWithinMs) onSecondInterrupt();
  }
  for (const name of names) process.on(name, listener);
  return {
    signal: first.signal,
    secondInterrupt,
    release() {
      for (const name of names) process.off(name, listener);
    },
  };
}

/** Waits for the work, but no longer than this. */
export async function atMost<Result>(ms: number, work: Promise<Result>): Promise<Result | undefined> {
  const over = new AbortController();
  return Promise.race([work, sleep(ms, undefined, { signal: over.signal })]).finally(() => over.abort());
}
