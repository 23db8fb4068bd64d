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

interface Options {
  readonly onCommit?: ((appends: number) => void) | undefined;
  /** A server does the commit, so this process can work meanwhile. */
  readonly isRemote?: boolean;
}

/** Two commits in place of one pay only for a batch of this size, whose commit took no longer than this for each. */
const worthSplitting = { appends: 16, msEach: 0.2 };
/** So many waiting appends make a batch that keeps the server busy. */
const worthSending = 4;

const turn = (): Promise<void> => new Promise(setImmediate);

/** Runs one commit at a time, each with every append that arrived since the last one began. */
export function groupCommit(
  commit: (appends: readonly Append[]) => Promise<readonly AppendResult[]>,
  { onCommit, isRemote = false }: Options,
): GroupCommit {
  let queue: Waiting[] = [];
  let draining: Promise<void> | null = null;
  let answering: Promise<void> | undefined;
  let closed = false;

  /**
   * Runs that are all answered at once come back at once, and then this process and the server only ever wait for each
   * other. So the answers that the next commit can do without are given once it is on its way.
   */
  async function answerInTwo(answers: (() => void)[]): Promise<void> {
    if (queue.length < worthSending) for (const answer of answers.splice(0, answers.length / 2)) answer();
    // In the first turn a run appends, and in the second the commit is sent.
    for (let turns = 0; turns < 3; turns++) await turn();
    for (const answer of answers) answer();
  }

  async function settle(batch: readonly Waiting[]): Promise<void> {
    try {
      const startedAt = performance.now();
      const results = await commit(batch.map(({ append }) => append));
      const answers = results.map((result, index) => () => batch[index]?.resolve(result));
      const count = batch.length + queue.length;
      const isQuick = performance.now() - startedAt < count * worthSplitting.msEach;
      if (isRemote && isQuick && count >= worthSplitting.appends) {
        if (queue.length === 0) await turn();
        answering = answerInTwo(answers);
      } else for (const answer of answers) answer();
      const committed = results.filter(({ status }) => status === 'committed').length;
      try {
        if (committed > 0) onCommit?.(committed);
      } catch {
        // An observer that throws changes no answer.
      }
    } catch (error) {
      if (!(error instanceof RolledBack)) for (const { reject } of batch) reject(error);
      else if (batch.length === 1) batch[0]?.reject(error.cause);
      else for (const waiting of batch) await settle([waiting]);
    }
  }

  async function drain(): Promise<void> {
    while (queue.length > 0) {
      // One turn of the event loop lets neighbouring callbacks join, and costs a lone append microseconds.
      await turn();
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
      await answering;
    },
  };
}
