import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { searchesOf } from './system/searches.js';

/** What the two threads share of each built-in search: how it stands, and its size so far. */
export const fields = { standing: 0, states: 1, transitions: 2 } as const;
export const standings = { free: 0, taken: 1, holds: 2, left: 3 } as const;

/** What the second thread is started with. */
export interface Orders {
  readonly deep: boolean;
  readonly maxStates: number;
  readonly rows: readonly Int32Array[];
}

/** Whether this thread is the first to take a search. */
export function take(row: Int32Array): boolean {
  return Atomics.compareExchange(row, fields.standing, standings.free, standings.taken) === standings.free;
}

/**
 * Makes the built-in searches from the last one backwards, until it meets the proof coming from the first. It vouches
 * only for a search that holds. The proof repeats any other, so a failure is found and told as with one thread.
 */
export class SecondThread {
  readonly ended: Promise<true>;
  readonly #rows: Orders['rows'];
  readonly #worker: Worker;

  constructor(deep: boolean, maxStates: number) {
    const bytes = Object.keys(fields).length * Int32Array.BYTES_PER_ELEMENT;
    this.#rows = searchesOf(undefined, deep).map(() => new Int32Array(new SharedArrayBuffer(bytes)));
    const workerData: Orders = { deep, maxStates, rows: this.#rows };
    this.#worker = new Worker(new URL('./second-thread-main.js', import.meta.url), { workerData, execArgv: [] });
    // A thread that fails, or whose file a user's bundler left out, only leaves more to the proof.
    this.ended = new Promise((resolve) => this.#worker.on('error', () => {}).on('exit', () => resolve(true)));
  }

  /** The size of a search that holds. Undefined if the caller must make the search itself. */
  async sizeOf(
    index: number,
    onProgress: (states: number) => Promise<void>,
  ): Promise<{ readonly states: number; readonly transitions: number } | undefined> {
    const row = this.#rows[index];
    if (row === undefined || take(row)) return undefined;
    const read = (field: keyof typeof fields): number => Atomics.load(row, fields[field]);
    await onProgress(read('states'));
    while (read('standing') === standings.taken && !(await Promise.race([this.ended, setTimeout(100, false)]))) {
      await onProgress(read('states'));
    }
    if (read('standing') !== standings.holds) return undefined;
    return { states: read('states'), transitions: read('transitions') };
  }

  async stop(): Promise<void> {
    await this.#worker.terminate();
  }
}
