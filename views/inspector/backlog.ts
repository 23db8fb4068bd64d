import type { RunEvent } from '../../events/event.js';
import type { Plan, ResourceShape } from '../../events/request.js';
import { Position } from '../../machines/position.js';
import { type Summary, summaryOf } from './summary.js';

/** The most events that are kept, over all runs. An event that is dropped is folded into its run's first state. */
export const maxEvents = 20_000;
/** The most runs that are kept after their driver has stopped. A run that is being driven is always kept. */
export const maxStoppedRuns = 1000;

/** The state of each region. */
export type Regions = Readonly<Record<string, string>>;

export interface Step {
  readonly event: Summary;
  readonly regions: Regions;
}

/** What is kept of one run. Its chart follows from `resources`, so no number of events can push the chart out. */
export class ShownRun {
  readonly runId: string;
  readonly sessionId: string;
  readonly resources: readonly ResourceShape[];
  /** By `seq`, from just after `base.seq` to `seq`. */
  readonly steps = new Map<number, Step>();
  /** The state before the oldest step that is kept. */
  base: { readonly seq: number; readonly regions: Regions };
  seq = 0;
  #regions: Regions;

  constructor(runId: string, sessionId: string, { inventory }: Plan) {
    this.runId = runId;
    this.sessionId = sessionId;
    this.resources = inventory.map(({ resource, kind, dependsOn, deleteAfter }) => ({
      resource,
      kind,
      dependsOn,
      deleteAfter,
    }));
    this.#regions = Position.initial(this.resources).value;
    this.base = { seq: 0, regions: this.#regions };
  }

  /** It follows the stored transitions, so a log shows as it happened even if the chart has changed since. */
  add(event: RunEvent): void {
    for (const { region, to } of event.transitions) this.#regions = { ...this.#regions, [region]: to };
    this.steps.set(++this.seq, { event: summaryOf(event), regions: this.#regions });
  }

  dropOldest(): void {
    const seq = this.base.seq + 1;
    this.base = { seq, regions: this.steps.get(seq)?.regions ?? this.#regions };
    this.steps.delete(seq);
  }
}

export interface Reader {
  changed(run: ShownRun): void;
  forgotten(run: ShownRun): void;
}

/** Everything that a page would be sent if it connected now. */
export class Backlog {
  readonly runs = new Map<string, ShownRun>();
  readonly readers = new Set<Reader>();
  /** Oldest first. */
  readonly #stopped = new Set<ShownRun>();
  /** The run of each kept event. */
  readonly #ring: ShownRun[] = [];
  #next = 0;

  /** A session starts with its run's first event. One that was resumed gives its history again, which is skipped. */
  add(sessionId: string, event: RunEvent): void {
    if (event.type === 'run.requested' && !this.runs.has(sessionId)) {
      this.runs.set(sessionId, new ShownRun(event.runId, sessionId, event.data));
    }
    const run = this.runs.get(sessionId);
    if (run === undefined || event.seq <= run.seq) return;
    this.#stopped.delete(run);
    this.#ring[this.#next]?.dropOldest();
    this.#ring[this.#next] = run;
    this.#next = (this.#next + 1) % maxEvents;
    run.add(event);
    for (const reader of this.readers) reader.changed(run);
  }

  stop(sessionId: string): void {
    const run = this.runs.get(sessionId);
    if (run !== undefined) this.#stopped.add(run);
    for (const oldest of this.#stopped) {
      if (this.#stopped.size <= maxStoppedRuns) return;
      this.#stopped.delete(oldest);
      this.runs.delete(oldest.sessionId);
      for (const reader of this.readers) reader.forgotten(oldest);
    }
  }
}
