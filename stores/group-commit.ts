import { checkAppend, storeClosed } from './checks.js';
import type { Append, AppendResult } from './store.js';

interface Waiting {
  readonly append: Append;
  resolve(result: AppendResult): void;
  reject(error: unknown): void;
}

/** Thrown by a commit that certainly stored nothing, when one append may be to blame. The cause is what it gets. */
export class RolledBack extends Error {}

export interface GroupCommit {
  append(append: Append): Promise<AppendResult>;
  /** Waits for the appends so far, and refuses later ones. */
  close(): Promise<void>;
}

/** Runs one commit at a time, each with every append that arrived since the last one began. */
export function groupCommit(
  commit: (appends: readonly Append[]) => Promise<readonly AppendResult[]>,
  onCommit?: (appends: number) => void,
): GroupCommit {
  let queue: Waiting[] = [];
  let draining: Promise<void> | null = null;
  let closed = false;

  async function settle(batch: readonly Waiting[]): Promise<void> {
    try {
      const results = await commit(batch.map(({ append }) => append));
      for (const [index, result] of results.entries()) batch[index]?.resolve(result);
      const committed = results.filter(({ status }) => status === 'committed').length;
      // The appends are settled by now, so an observer that throws changes no answer.
      if (committed > 0) onCommit?.(committed);
    } catch (error) {
      if (!(error instanceof RolledBack)) for (const { reject } of batch) reject(error);
      else if (batch.length === 1) batch[0]?.reject(error.cause);
      else for (const waiting of batch) await settle([waiting]);
    }
  }

  async function drain(): Promise<void> {
    while (queue.length > 0) {
      // One turn of the event loop lets neighbouring callbacks join, and costs a lone append microseconds.
      await new Promise(setImmediate);
      const batch = queue;
      queue = [];
      await settle(batch);
    }
    draining = null;
  }

  return {
    append: (append) =>
      new Promise((resolve, reject) => {
        if (closed) throw storeClosed();
        checkAppend(append);
        queue.push({ append, resolve, reject });
        draining ??= drain();
      }),
    async close() {
      closed = true;
      await draining;
    },
  };
}
