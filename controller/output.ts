import type { Host, OutputChunk, OutputPage } from '../backends/host.js';
import { createMasker, type Masker } from '../backends/mask.js';
import { sleep } from '../events/clock.js';
import { policy } from '../events/policy.js';
import { ledgerOf } from '../machines/ledger.js';
import { KeptOutput } from './kept-output.js';
import { providerOf, type RunContext } from './perform.js';
import { type Call, timeoutMsOf } from './timed-call.js';

const longPollMs = 10_000;
const saveEveryMs = 1000;
const triesAfterEnd = 3;

/** Copies a task's output from the host to the caller and to the store. It decides nothing, and logs nothing. */
export class OutputPump {
  readonly #run: RunContext;
  readonly #deliver: (chunk: OutputChunk) => Promise<unknown>;
  readonly #kept: KeptOutput;
  readonly #maskers: Partial<Record<OutputChunk['stream'], Masker>> = {};
  readonly #done: Promise<void>;
  /** Ends the present wait. */
  #wake: (() => void) | undefined;
  #phase: 'following' | 'draining' | 'stopped' = 'following';
  #unsaved = false;
  #savedAt = 0;

  /** `ready` says whether every secret of the task is known. Output that cannot be masked is left on the host. */
  constructor(run: RunContext, ready: Promise<boolean>, deliver: (chunk: OutputChunk) => Promise<unknown>) {
    this.#run = run;
    this.#deliver = deliver;
    this.#kept = new KeptOutput(run.journal.state.plan.request.maxOutputBytes);
    this.#done = ready.then((known) => (known ? this.#pump() : undefined)).catch(run.runtime.onError);
  }

  /** The task has ended, so the next empty page is the last. */
  taskEnded(): void {
    if (this.#phase !== 'following') return;
    this.#phase = 'draining';
    this.#wake?.();
  }

  /** Waits for the rest of the output, but a reader that never reads cannot hold up the cleanup for good. */
  async drain(): Promise<void> {
    this.taskEnded();
    await new Promise<void>((resolve) => {
      const cancel = this.#run.runtime.clock.after(policy.patienceMs, resolve);
      void this.#done.then(cancel).then(resolve);
    });
    await this.stop();
  }

  stop(): Promise<void> {
    this.#phase = 'stopped';
    this.#wake?.();
    return this.#done;
  }

  async #pump(): Promise<void> {
    const { journal, runtime } = this.#run;
    let cursor: string | null = null;
    let idleMs = 50;
    let failures = 0;
    while (this.#phase !== 'stopped' && failures < triesAfterEnd) {
      const last = this.#phase === 'draining';
      const { id, notBeforeAt } = ledgerOf(journal.state.ledger, 'host');
      const call = this.#run.newCall('host');
      // A poll that has output is worth its wait, but one that is held open is not, once the task has ended.
      this.#wake = () => call.abandon('the output is no longer awaited');
      const page: OutputPage | undefined =
        notBeforeAt > runtime.clock.now() ? undefined : await this.#read(id ?? '', cursor, last, call);
      if (page !== undefined) cursor = page.cursor;
      else if (last) failures++;

      for (const { stream, bytes } of page?.chunks ?? []) {
        this.#maskers[stream] ??= createMasker(this.#run.vault.values);
        await this.#emit(stream, this.#maskers[stream].push(bytes));
      }
      if (runtime.clock.now() - this.#savedAt >= saveEveryMs) await this.#save();
      if (page?.chunks.length) idleMs = 50;
      else if (last && page !== undefined) break;
      else if (this.#phase === 'following') {
        const nap = new AbortController();
        this.#wake = () => nap.abort();
        await sleep(runtime.clock, idleMs, nap.signal);
        idleMs = Math.min(idleMs * 2, page === undefined ? longPollMs : 2000);
      }
    }
    for (const stream of ['stdout', 'stderr'] as const) await this.#emit(stream, this.#maskers[stream]?.end());
    await this.#save();
  }

  async #read(id: string, cursor: string | null, last: boolean, call: Call): Promise<OutputPage | undefined> {
    const waitMs = last ? 0 : this.#unsaved ? saveEveryMs : longPollMs;
    try {
      const host = providerOf(this.#run, 'host') as Host;
      return await call.within(timeoutMsOf(host, 'output') + waitMs, () => host.output(id, { cursor, waitMs }, call));
    } catch {
      // The task's own calls find out, and record, what is wrong with the host.
      return undefined;
    }
  }

  async #emit(stream: OutputChunk['stream'], bytes: Uint8Array | undefined): Promise<void> {
    if (!bytes?.length) return;
    if (this.#run.journal.state.plan.request.maxOutputBytes > 0) {
      this.#kept.add(bytes);
      this.#unsaved = true;
    }
    if (this.#phase === 'stopped') return;
    await new Promise<unknown>((resolve) => {
      this.#wake = () => this.#phase === 'stopped' && resolve(undefined);
      void this.#deliver({ stream, bytes }).then(resolve);
    });
  }

  async #save(): Promise<void> {
    if (!this.#unsaved) return;
    const { runtime, journal } = this.#run;
    this.#unsaved = false;
    await runtime.store.blobs.putOutput(journal.runId, this.#kept.bytes()).catch(runtime.onError);
    this.#savedAt = runtime.clock.now();
  }
}
