import type { AnyActorScope } from 'xstate';
import { CloseoutError } from '../../events/errors.js';
import type { RunEvent } from '../../events/event.js';
import type { RunRecord } from '../../projections/record.js';
import type { RunRequest } from '../requests/request.js';
import { ChartMirror } from './chart-mirror.js';
import type { Ending, Kind } from './kinds.js';

/** What a run tells its own actor. */
export type Update =
  | {
      readonly type: 'closeout.moved';
      readonly runId: string;
      readonly seq: number;
      readonly regions: ChartMirror['regions'];
    }
  | { readonly type: 'closeout.joined' }
  | { readonly type: 'closeout.done'; readonly record: RunRecord }
  | { readonly type: 'closeout.error'; readonly error: unknown };

/** What a persisted snapshot needs, beside the run's id, to find its run again. */
export interface Rejoin {
  /** Left out once the log has it, unless the run is joined by its request. */
  readonly request?: RunRequest | undefined;
  readonly cancelled?: boolean | undefined;
  /** A finish or a release that the log may not have yet. */
  readonly ending?: Ending | undefined;
}

/** The part of an actor that stays out of its snapshot, which inspectors send away whole. */
export class ActorRun {
  /** The session or the resources, once this process has them. */
  handle: object | undefined;
  readonly #kind: Kind;
  #request: RunRequest | undefined;
  #ending: Ending | undefined;
  #onEnding: (ending: Ending) => void = () => {};
  readonly #whenEnding = new Promise<Ending>((resolve) => {
    this.#onEnding = resolve;
  });
  readonly #cancel = new AbortController();

  constructor(kind: Kind, { request, cancelled, ending }: Rejoin) {
    this.#kind = kind;
    this.#request = request;
    if (cancelled) this.end({ type: 'cancel' });
    else if (ending) this.end(ending);
  }

  /** The first ending stands. */
  end(ending: Ending): void {
    this.#ending ??= ending;
    this.#onEnding(this.#ending);
    if (this.#ending.type === 'cancel') this.#cancel.abort();
  }

  /**
   * An interactive task's function cannot be stored, nor can any standard input but text. So such a run can be joined
   * but never started from this.
   */
  toPersist(): Rejoin {
    const { task, stdin } = this.#request ?? {};
    const request = task === undefined && (!stdin || typeof stdin === 'string') ? this.#request : undefined;
    const cancelled = this.#cancel.signal.aborted;
    return { ...(request && { request }), cancelled, ...(!cancelled && this.#ending && { ending: this.#ending }) };
  }

  /**
   * It outlives the actor, and goes on feeding the chart, so that an inspector shows the cleanup after a stop too.
   * Undefined if the controller closed first, and the actor stays as it was.
   */
  drive(runId: string, scope: AnyActorScope): Promise<RunRecord | undefined> {
    const kind = this.#kind;
    const mirror = new ChartMirror(scope);
    const tell = (update: Update): void => {
      if (scope.self.getSnapshot().status === 'active') scope.self.send(update);
    };
    const lacksHandle = (): boolean => kind.handleName !== undefined && this.handle === undefined;
    const deliver = (event: RunEvent): void => {
      if (!mirror.take(event)) return;
      const { runId, seq, transitions } = event;
      const { regions } = mirror;
      if (transitions.length > 0 && !(regions.task === 'parked' && lacksHandle()))
        tell({ type: 'closeout.moved', runId, seq, regions });
      scope.emit({ type: 'event', event });
      scope.emit(event);
    };
    // Whoever hears that the run is parked must find the handle in the snapshot, so the news waits for it.
    const early: RunEvent[] = [];
    const deliverEarly = (): void => early.splice(0).forEach(deliver);

    const done = kind
      .work({
        runId,
        request: this.#request,
        ending: this.#whenEnding,
        signal: this.#cancel.signal,
        onOutput: (chunk) => scope.emit({ type: 'output', chunk }),
        onEvent: (event) => {
          if (!kind.joinsByRequest) this.#request = undefined;
          if (lacksHandle() && (early.length > 0 || event.type === 'task.parked')) early.push(event);
          else deliver(event);
        },
        hold: (handle) => {
          this.handle = handle;
          deliverEarly();
          tell({ type: 'closeout.joined' });
          return mirror.seq;
        },
      })
      .finally(deliverEarly)
      .catch((error: unknown) =>
        kind.suspends && error instanceof CloseoutError && error.code === 'closed' ? undefined : Promise.reject(error),
      );
    done
      .then(
        (record) => record && tell({ type: 'closeout.done', record }),
        (error: unknown) => tell({ type: 'closeout.error', error }),
      )
      .finally(() => mirror.stop());
    return done;
  }
}
