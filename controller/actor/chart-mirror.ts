import { type AnyActorRef, type AnyActorScope, createActor } from 'xstate';
import type { RunEvent } from '../../events/event.js';
import { mirroredEvents } from '../../events/observer.js';
import type { ChartValue } from '../../machines/chart.js';
import { afterMoves, createChart } from '../../machines/chart.js';
import { chartEventType } from '../../machines/position.js';

/** Replays a run's committed events into the real chart, as a child actor, which is what an inspector draws. */
export class ChartMirror {
  /** The state of each region, by the stored transitions, which hold even if the chart has changed since. */
  regions: Partial<ChartValue> = {};
  /** Of the last event that it has had. */
  seq = 0;
  readonly #scope: AnyActorScope;
  #chart: AnyActorRef | undefined;

  constructor(scope: AnyActorScope) {
    this.#scope = scope;
  }

  /** False for an event that it has had: a controller that joins a run gives its history again. */
  take(event: RunEvent): boolean {
    // A retry is another run, with a chart of its own.
    if (event.type === 'run.requested' && event.runId !== this.#chart?.id) {
      this.stop();
      this.#chart = createActor(createChart(event.data.inventory), {
        id: event.runId,
        parent: this.#scope.self,
      }).start();
      this.regions = this.#chart.getSnapshot().value;
      this.seq = 0;
    }
    if (event.seq <= this.seq) return false;
    this.seq = event.seq;
    this.regions = afterMoves(this.regions, event.transitions);
    // The data stays behind, since it holds the request, and an inspector may be someone else's page.
    const bare = { type: chartEventType(event), seq: event.seq, at: event.at };
    mirroredEvents.set(bare, event);
    this.#chart?.send(bare);
    return true;
  }

  stop(): void {
    if (this.#chart !== undefined) this.#scope.stopChild(this.#chart);
  }
}
