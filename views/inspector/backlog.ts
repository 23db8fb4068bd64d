import type { StateValue } from 'xstate';
import type { RunEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { createChart } from '../../machines/chart.js';
import { Position } from '../../machines/position.js';
import { summaryOf } from './summary.js';

/** The most events that are kept, over all runs and machines. One that is dropped is folded into its actor's first state. */
export const maxEvents = 20_000;
/** The most runs and machines that are kept after they have stopped. A run that is being driven is always kept. */
export const maxStoppedRuns = 1000;

export interface Step {
  readonly event: { readonly type: string };
  readonly value: StateValue;
  readonly status: string;
}

/** Who an actor is to the viewer, and the machine that it draws for it. */
export interface Identity {
  readonly sessionId: string;
  readonly name: string;
  readonly parentId: string | undefined;
  readonly config: object;
}

/** What is kept of one run, or one of the user's machines. No number of events can push its chart out. */
export class Shown {
  readonly identity: Identity;
  /** By number, from just after `base.seq` to `seq`. For a run, that is the event's `seq`. */
  readonly steps = new Map<number, Step>();
  /** The state before the oldest step that is kept. */
  base: { readonly seq: number } & Omit<Step, 'event'>;
  seq = 0;
  value: StateValue;

  constructor(identity: Identity, value: StateValue) {
    this.identity = identity;
    this.value = value;
    this.base = { seq: 0, value, status: 'active' };
  }

  get sessionId(): string {
    return this.identity.sessionId;
  }

  add(step: Step): void {
    this.value = step.value;
    this.steps.set(++this.seq, step);
  }

  dropOldest(): void {
    const seq = this.base.seq + 1;
    const { value, status } = this.steps.get(seq) ?? this.base;
    this.base = { seq, value, status };
    this.steps.delete(seq);
  }
}

export interface Reader {
  changed(shown: Shown): void;
  forgotten(shown: Shown): void;
}

/** Everything that a page would be sent if it connected now. */
export class Backlog {
  /** A parent comes before its children. */
  readonly actors = new Map<string, Shown>();
  readonly readers = new Set<Reader>();
  /** For a run that one of the user's machines has invoked, that machine's session id. */
  readonly parents = new Map<string, string>();
  /** Oldest first. */
  readonly #stopped = new Set<Shown>();
  /** Most runs have the same resources, and so the same chart. */
  readonly #charts = new Map<Position, object>();
  /** The actor of each kept event. */
  readonly #ring: Shown[] = [];
  #next = 0;

  show(shown: Shown): void {
    this.actors.set(shown.sessionId, shown);
    for (const reader of this.readers) reader.changed(shown);
  }

  step(shown: Shown, step: Step): void {
    this.#stopped.delete(shown);
    this.#ring[this.#next]?.dropOldest();
    this.#ring[this.#next] = shown;
    this.#next = (this.#next + 1) % maxEvents;
    shown.add(step);
    for (const reader of this.readers) reader.changed(shown);
  }

  #showRun(sessionId: string, name: string, { inventory, retryOf }: Plan): void {
    const start = Position.initial(inventory);
    const config = this.#charts.get(start) ?? createChart(inventory).config;
    this.#charts.set(start, config);
    this.show(new Shown({ sessionId, name, parentId: this.parents.get(retryOf ?? sessionId), config }, start.value));
  }

  /**
   * Takes a run's next event. A run that is resumed gives its history again, which is skipped. The states follow the
   * stored transitions, so a log shows as it happened even if the chart has changed since.
   */
  add(sessionId: string, event: RunEvent): void {
    if (event.type === 'run.requested' && !this.actors.has(sessionId))
      this.#showRun(sessionId, event.runId, event.data);
    const run = this.actors.get(sessionId);
    if (run === undefined || event.seq !== run.seq + 1) return;
    let { value } = run;
    for (const { region, to } of event.transitions) value = { ...Object(value), [region]: to };
    this.step(run, { event: summaryOf(event), value, status: 'active' });
  }

  stop(sessionId: string): void {
    const shown = this.actors.get(sessionId);
    if (shown !== undefined) this.#stopped.add(shown);
    for (const oldest of this.#stopped) {
      if (this.#stopped.size <= maxStoppedRuns) return;
      this.#stopped.delete(oldest);
      this.actors.delete(oldest.sessionId);
      this.parents.delete(oldest.sessionId);
      for (const reader of this.readers) reader.forgotten(oldest);
    }
  }
}
