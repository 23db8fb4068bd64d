import type { Host, OutputChunk, OutputPage } from '../backends/host.js';
import { createMasker, type Masker } from '../backends/mask.js';
import { policy } from '../events/policy.js';
import { ledgerOf } from '../machines/ledger.js';
import { taskProcess } from '../machines/standing.js';
import { sleep } from '../util/clock.js';
import { KeptOutput } from './kept-output.js';
import { providerOf, type RunContext } from './perform.js';
import { type Call, timeoutMsOf } from './timed-call.js';

const longPollMs = 10_000;
const saveEveryMs = 1000;
/** The pauses between tries once the task has ended, when the teardown waits for the output. */
const lastTriesMs = [250, 1000, 4000];

interface PumpOptions {
  /** Whether every secret in the output can be masked. If not, the output is left on the host. */
  readonly ready: Promise<boolean>;
  /** An earlier driver may have kept some of it already. */
  readonly resumed: boolean;
  deliver(chunk: OutputChunk): Promise<unknown>;
}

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

  /** What an earlier driver kept. A host may give less the second time, and less never replaces more. */
  #keptBefore = 0;

  constructor(run: RunContext, { ready, resumed, deliver }: PumpOptions) {
    this.#run = run;
    this.#deliver = deliver;
    this.#kept = new KeptOutput(run.journal.state.plan.request.maxOutputBytes);
    this.#done = ready.then((known) => (known ? this.#pump(resumed) : undefined)).catch(run.runtime.onError);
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

  async #pump(resumed: boolean): Promise<void> {
    const { journal, runtime } = this.#run;
    if (resumed) this.#keptBefore = (await runtime.store.blobs.getOutput(journal.runId))?.length ?? 0;
    let cursor: string | null = null;
    let idleMs = 50;
    let failures = 0;
    while (this.#phase !== 'stopped' && taskProcess(journal.state) !== 'none') {
      const last = this.#phase === 'draining';
      const { id, notBeforeAt } = ledgerOf(journal.state.ledger, 'host');
      const pauseMs = notBeforeAt - runtime.clock.now();
      if (pauseMs > 0) {
        if (last && pauseMs > policy.patienceMs) break;
        await this.#nap(pauseMs);
        continue;
      }
      const call = this.#run.newCall('host');
      // A poll that is held open is not worth its wait once the task has ended.
      this.#wake = () => call.abandon('the output is no longer awaited');
      const page: OutputPage | undefined = await this.#read(id ?? '', cursor, last, call);
      cursor = page === undefined ? cursor : page.cursor;

      for (const { stream, bytes } of page?.chunks ?? []) {
        this.#maskers[stream] ??= createMasker(this.#run.vault.values);
        await this.#emit(stream, this.#maskers[stream].push(bytes));
      }
      if (runtime.clock.now() - this.#savedAt >= saveEveryMs) await this.#save();
      if (page?.chunks.length) idleMs = 50;
      else if (last && page !== undefined) {
        // Only at the true end is a tail that begins a secret known not to be one.
        for (const stream of ['stdout', 'stderr'] as const) await this.#emit(stream, this.#maskers[stream]?.end());
        break;
      } else if (last) {
        const delayMs = lastTriesMs[failures++];
        if (delayMs === undefined) break;
        await this.#nap(delayMs);
      } else if (this.#phase === 'following') {
        await this.#nap(idleMs);
        idleMs = Math.min(idleMs * 2, page === undefined ? longPollMs : 2000);
      }
    }
    await this.#save();
  }

  async #nap(ms: number): Promise<void> {
    if (this.#phase === 'stopped') return;
    const nap = new AbortController();
    this.#wake = () => nap.abort();
    await sleep(this.#run.runtime.clock, ms, nap.signal);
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
    const bytes = this.#kept.bytes();
    if (bytes.length >= this.#keptBefore)
      await runtime.store.blobs.putOutput(journal.runId, bytes).catch(runtime.onError);
    this.#savedAt = runtime.clock.now();
  }
}
