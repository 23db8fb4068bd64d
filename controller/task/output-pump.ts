import type { Host, OutputChunk, OutputPage } from '../../backends/host.js';
import type { Masker } from '../../backends/mask.js';
import { createMasker } from '../../backends/mask.js';
import { policy } from '../../events/policy.js';
import { copiesOutput, hasLostSecret, taskProcess } from '../../machines/queries.js';
import { resourceContext } from '../../machines/state.js';
import { backoffMs } from '../../util/backoff.js';
import { sleep } from '../../util/clock.js';
import { ask } from '../calls/answers.js';
import { type Call, timeoutMsOf } from '../calls/call.js';
import type { DrivenRun } from './driven-run.js';
import { providerOf } from './driven-run.js';
import { gatherSecrets } from './gather-secrets.js';
import { KeptOutput } from './kept-output.js';

const longPollMs = 10_000;
const saveEveryMs = 1000;
/** The pauses between reads that gave nothing new, and between reads that failed. */
const idlePolls = { firstMs: 50, maxMs: 2000 };
const failedPolls = { firstMs: 50, maxMs: longPollMs };
/** The tries once the task has ended, while the host's teardown waits for the output. */
const lastTries = { tries: 3, firstMs: 250, factor: 4, maxMs: 4000 };

/** Copies a task's output from the host to the caller and to the store. It decides nothing, and logs nothing. */
export class OutputPump {
  readonly #run: DrivenRun;
  readonly #kept: KeptOutput;
  readonly #maskers: Partial<Record<OutputChunk['stream'], Masker>> = {};
  /** Set once the copying has started. */
  #done: Promise<void> | undefined;
  #draining: Promise<void> | undefined;
  /** Ends the present wait. */
  #wake: (() => void) | undefined;
  #phase: 'following' | 'draining' | 'stopped' = 'following';
  #drained = false;
  /** This driver sent the task, so it knows every secret that the task got. */
  #sentHere = false;
  #unsaved = false;
  #savedAt = 0;
  /** How many bytes an earlier driver kept. A host may return less the second time, so the longer copy stays. */
  #keptBefore = 0;

  constructor(run: DrivenRun) {
    this.#run = run;
    this.#kept = new KeptOutput(run.journal.state.plan.request.maxOutputBytes);
  }

  taskSent(holding: Promise<boolean>): void {
    this.#sentHere = true;
    this.start(holding);
  }

  /** Starts copying once the driver holds the run, if there is output on a host and anyone to give it to. */
  start(holding: Promise<boolean>): void {
    const { journal, listeners, runtime } = this.#run;
    const isWanted =
      journal.state.plan.request.maxOutputBytes > 0 || listeners.callbacks.some(({ onOutput }) => onOutput);
    if (this.#done !== undefined || !isWanted || !copiesOutput(journal.state)) return;
    const ready = this.#sentHere ? holding : holding.then((held) => held && this.#canMask()).catch(() => false);
    this.#done = ready.then((isReady) => (isReady ? this.#pump() : undefined)).catch(runtime.onError);
  }

  /**
   * Whether a later driver can mask the output. If not, the output is left on the host: a named secret may have been
   * rotated since, and today's value would not mask the one that the task got.
   */
  async #canMask(): Promise<boolean> {
    const { backend, journal } = this.#run;
    if (backend.providers.host.masksOutput) return true;
    if (journal.state.plan.request.secrets.length > 0 || hasLostSecret(journal.state)) return false;
    return gatherSecrets(this.#run);
  }

  /** Call it when the run's state has changed. Once the task has ended, the next empty page is the last. */
  notice(): void {
    if (this.#done !== undefined && taskProcess(this.#run.journal.state) !== 'may-run') this.#taskEnded();
  }

  /** Whether the rest of the output is copied. If not, `then` is called once it is. */
  isDrained(then: () => void): boolean {
    if (this.#done === undefined || this.#drained) return true;
    this.#draining ??= this.drain().then(() => {
      this.#drained = true;
      then();
    });
    return false;
  }

  #taskEnded(): void {
    if (this.#phase !== 'following') return;
    this.#phase = 'draining';
    this.#wake?.();
  }

  /** Waits for the rest of the output, but a reader that never reads cannot hold up the cleanup for good. */
  async drain(): Promise<void> {
    const done = this.#done;
    if (done === undefined) return;
    this.#taskEnded();
    await new Promise<void>((resolve) => {
      const cancel = this.#run.journal.clock.after(policy.patienceMs, resolve);
      void done.then(cancel).then(resolve);
    });
    await this.stop();
  }

  async stop(): Promise<void> {
    this.#phase = 'stopped';
    this.#wake?.();
    await this.#done;
  }

  async #pump(): Promise<void> {
    const { journal, runtime } = this.#run;
    if (!this.#sentHere) this.#keptBefore = (await runtime.store.blobs.getOutput(journal.runId))?.length ?? 0;
    let cursor: string | null = null;
    let idle = 0;
    let failures = 0;
    let isWhole = false;
    while (this.#phase !== 'stopped' && taskProcess(journal.state) !== 'none') {
      const last = this.#phase === 'draining';
      const { id, notBeforeAt } = resourceContext(journal.state.context, 'host');
      const pauseMs = notBeforeAt - journal.clock.now();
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
        this.#maskers[stream] ??= createMasker(this.#run.secrets.values);
        await this.#emit(stream, this.#maskers[stream].push(bytes));
      }
      if (journal.clock.now() - this.#savedAt >= saveEveryMs) await this.#save();
      if (page?.chunks.length) idle = 0;
      else if (last && page !== undefined) {
        // A masker holds back bytes that may be the start of a secret. At the end of the output they cannot be.
        for (const stream of ['stdout', 'stderr'] as const) await this.#emit(stream, this.#maskers[stream]?.end());
        isWhole = true;
        break;
      } else if (last) {
        if (failures === lastTries.tries) break;
        await this.#nap(backoffMs(lastTries, failures++));
      } else if (this.#phase === 'following') {
        await this.#nap(backoffMs(page === undefined ? failedPolls : idlePolls, idle++));
      }
    }
    await this.#save();
    if (isWhole) journal.outputBytes = Math.max(this.#keptBefore, this.#kept.bytes().length);
  }

  async #nap(ms: number): Promise<void> {
    if (this.#phase === 'stopped') return;
    const nap = new AbortController();
    this.#wake = () => nap.abort();
    await sleep(this.#run.journal.clock, ms, nap.signal);
  }

  async #read(id: string, cursor: string | null, last: boolean, call: Call): Promise<OutputPage | undefined> {
    const waitMs = last ? 0 : this.#unsaved ? saveEveryMs : longPollMs;
    try {
      const host = providerOf(this.#run, 'host') as Host;
      return await ask(
        host,
        'output',
        call,
        () => host.output(id, { cursor, waitMs }, call),
        timeoutMsOf(host, 'output') + waitMs,
      );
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
      void this.#run.listeners.output({ stream, bytes }).then(resolve);
    });
  }

  async #save(): Promise<void> {
    if (!this.#unsaved) return;
    const { runtime, journal } = this.#run;
    this.#unsaved = false;
    const bytes = this.#kept.bytes();
    if (bytes.length >= this.#keptBefore)
      await runtime.store.blobs.putOutput(journal.runId, bytes).catch(runtime.onError);
    this.#savedAt = journal.clock.now();
  }
}
