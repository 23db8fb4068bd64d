import type { ServerResponse } from 'node:http';
import { createInspector } from '@statelyai/inspect';
import type { AnyActorRef, AnyStateMachine } from 'xstate';
import { createChart } from '../../machines/chart.js';
import type { Backlog, Reader, Regions, ShownRun } from './backlog.js';

function snapshotOf(regions: Regions): { status: 'active'; value: Regions; context: object } {
  return { status: 'active', value: regions, context: {} };
}

/** One page's stream of server-sent events. It reads from the backlog at the page's pace, and queues nothing. */
export class Feed implements Reader {
  readonly #response: ServerResponse;
  readonly #inspector: ReturnType<typeof createInspector>;
  /** The runs that have something which the page has not been sent. */
  readonly #behind: Set<ShownRun>;
  readonly #sentSeq = new WeakMap<ShownRun, number>();
  /** Most runs have the same resources, and so the same chart. */
  readonly #charts = new Map<string, AnyStateMachine>();
  #name = '';
  #ending = false;

  constructor(backlog: Backlog, response: ServerResponse) {
    this.#response = response;
    this.#behind = new Set(backlog.runs.values());
    this.#inspector = createInspector({
      send: (message) => {
        // The library names an actor after its machine, which would give every run the same name.
        const named = message.type === '@xstate.actor' ? { ...message, name: this.#name } : message;
        response.write(`data: ${JSON.stringify(named)}\n\n`);
      },
    });
    backlog.readers.add(this);
    response.on('close', () => backlog.readers.delete(this));
    response.on('drain', () => this.#send());
    this.#send();
  }

  changed(run: ShownRun): void {
    this.#behind.add(run);
    this.#send();
  }

  forgotten(run: ShownRun): void {
    this.#behind.delete(run);
  }

  /** Ends the stream once the page has been sent everything. */
  end(): void {
    this.#ending = true;
    this.#send();
  }

  #send(): void {
    const response = this.#response;
    if (response.writableEnded || response.destroyed || response.writableNeedDrain) return;
    for (const run of this.#behind) {
      while (this.#sentSeq.get(run) !== run.seq) {
        if (response.writableNeedDrain) return;
        this.#sentSeq.set(run, this.#sendNext(run));
      }
      this.#behind.delete(run);
    }
    if (this.#ending) response.end();
  }

  /** Gives the `seq` that the page has then reached. */
  #sendNext(run: ShownRun): number {
    const { sessionId, base } = run;
    const sent = this.#sentSeq.get(run);
    if (sent === undefined) {
      this.#name = run.runId;
      const key = JSON.stringify(run.resources);
      const logic = this.#charts.get(key) ?? createChart(run.resources);
      this.#charts.set(key, logic);
      // Of an actor, the library reads only these two.
      const actor = { sessionId, logic } as unknown as AnyActorRef;
      this.#inspector.actor(actor, snapshotOf(base.regions));
      return base.seq;
    }
    const step = run.steps.get(sent + 1);
    if (step === undefined) {
      // The page fell so far behind that the events between are gone.
      this.#inspector.snapshot(sessionId, snapshotOf(base.regions));
      return base.seq;
    }
    this.#inspector.event(sessionId, step.event);
    this.#inspector.snapshot(sessionId, snapshotOf(step.regions), { event: step.event });
    return sent + 1;
  }
}
