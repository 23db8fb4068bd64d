import type { AnyActorScope } from 'xstate';
import type { RunEvent } from '../../events/event.js';
import type { RunRecord } from '../../projections/record.js';
import type { Controller } from '../controller.js';
import type { RunRequest } from '../requests/request.js';
import type { RunCallbacks } from '../runtime/options.js';
import { ChartMirror } from './chart-mirror.js';

/** What a run tells its own actor. */
export type Update =
  | {
      readonly type: 'closeout.moved';
      readonly runId: string;
      readonly seq: number;
      readonly regions: ChartMirror['regions'];
    }
  | { readonly type: 'closeout.done'; readonly record: RunRecord }
  | { readonly type: 'closeout.error'; readonly error: unknown };

/** What a persisted snapshot needs, beside the run's id, to find its run again. */
export interface Rejoin {
  /** Left out once the log has it. */
  readonly request?: RunRequest | undefined;
  readonly cancelled?: boolean | undefined;
}

async function rejoin(controller: Controller, runId: string, callbacks: RunCallbacks): Promise<RunRecord> {
  // `resume` gives no events for a run that is closed already, and the chart needs them.
  for (const event of await controller.events(runId)) callbacks.onEvent?.(event);
  return controller.resume(runId, callbacks);
}

/** The part of an actor that stays out of its snapshot, which inspectors send away whole. */
export class ActorRun {
  #request: RunRequest | undefined;
  readonly #cancel = new AbortController();

  constructor({ request, cancelled }: Rejoin) {
    this.#request = request;
    if (cancelled) this.cancel();
  }

  cancel(): void {
    this.#cancel.abort();
  }

  /**
   * An interactive task's function cannot be stored, nor can any standard input but text. So such a run can be joined
   * but never started from this.
   */
  toPersist(): Rejoin {
    const { task, stdin } = this.#request ?? {};
    const request = task === undefined && (!stdin || typeof stdin === 'string') ? this.#request : undefined;
    return { ...(request && { request }), cancelled: this.#cancel.signal.aborted };
  }

  /** It outlives the actor, and goes on feeding the chart, so that an inspector shows the cleanup after a stop too. */
  drive(controller: Controller, runId: string, scope: AnyActorScope): Promise<RunRecord> {
    const mirror = new ChartMirror(scope);
    const tell = (update: Update): void => {
      if (scope.self.getSnapshot().status === 'active') scope.self.send(update);
    };
    const callbacks: RunCallbacks = {
      signal: this.#cancel.signal,
      onOutput: (chunk) => scope.emit({ type: 'output', chunk }),
      onEvent: (event: RunEvent) => {
        this.#request = undefined;
        if (!mirror.take(event)) return;
        const { runId, seq, transitions } = event;
        if (transitions.length > 0) tell({ type: 'closeout.moved', runId, seq, regions: mirror.regions });
        scope.emit({ type: 'event', event });
      },
    };
    const done = this.#request ? controller.run(this.#request, callbacks) : rejoin(controller, runId, callbacks);
    done
      .then(
        (record) => tell({ type: 'closeout.done', record }),
        (error: unknown) => tell({ type: 'closeout.error', error }),
      )
      .finally(() => mirror.stop());
    return done;
  }
}
