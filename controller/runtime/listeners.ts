import type { OutputChunk } from '../../backends/host.js';
import type { Command, Reply } from '../../events/command.js';
import type { RunEvent } from '../../events/event.js';
import type { RunObserver } from '../../events/observer.js';
import type { CallHooks } from '../calls/call.js';
import type { RunCallbacks } from './options.js';
import type { Runtime } from './runtime.js';

/** The observers and callbacks that watch one run. Whatever one of them throws, the run goes on. */
export class RunListeners implements CallHooks {
  readonly #runtime: Runtime;
  readonly #runId: string;
  readonly #observers: RunObserver[] = [];
  readonly callbacks: RunCallbacks[] = [];

  constructor(runtime: Runtime, runId: string) {
    this.#runtime = runtime;
    this.#runId = runId;
  }

  /** Observers hear of a run only once this controller really holds it. */
  open(history: readonly RunEvent[]): void {
    for (const observer of this.#runtime.options.observers ?? []) {
      const watching = this.#runtime.guarded(() => observer(this.#runId, history));
      if (watching && !(watching instanceof Promise)) this.#observers.push(watching);
    }
  }

  event(event: RunEvent): void {
    for (const observer of this.#observers) this.#runtime.guarded(() => observer.event?.(event));
    for (const { onEvent } of this.callbacks) if (onEvent) this.#runtime.guarded(() => onEvent(event));
  }

  call(command: Command, scope: string): ((reply: Reply) => void) | undefined {
    if (this.#observers.length === 0) return undefined;
    const ends = this.#observers.map((observer) => this.#runtime.guarded(() => observer.call?.(command, scope)));
    return (reply) => {
      for (const end of ends) if (typeof end === 'function') this.#runtime.guarded(() => end(reply));
    };
  }

  stopped(error: unknown): void {
    for (const observer of this.#observers) this.#runtime.guarded(() => observer.stopped?.(error));
  }

  readonly output = (chunk: OutputChunk): Promise<unknown> =>
    Promise.all(this.callbacks.map(({ onOutput }) => this.#runtime.guarded(() => onOutput?.(chunk))));

  readonly progress = (text: string): void => {
    for (const { onProgress } of this.callbacks) this.#runtime.guarded(() => onProgress?.(text));
  };

  readonly count = (operation: string, subject: string): void => {
    this.#runtime.guarded(() => this.#runtime.options.onOperation?.(operation, subject, this.#runId));
  };
}
