import type { Command, Reply } from '../../events/command.js';
import type { NewEvent, Transition } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import { type Due, isDue } from '../../machines/due.js';
import { interpret } from '../../machines/interpret.js';
import { pending } from '../../machines/pending.js';
import type { Position } from '../../machines/position.js';
import type { ResourceContext } from '../../machines/resource/context.js';
import type { RunContext, RunState } from '../../machines/state.js';
import { step } from '../../machines/step.js';
import { type Readings, readingsOf } from '../checks/readings.js';
import type { Memo } from './memo.js';
import { noPairs, Table, valueAfter } from './table.js';
import { now } from './time.js';

type Writable<Value> = { -readonly [Key in keyof Value]: Value[Key] };
type Parts = Pick<RunContext, 'task' | 'artifacts' | 'resources'>;

/** A reply, with the command that it answers. */
export interface Exchange {
  readonly command: Command;
  readonly reply: Reply;
}

/** An accepted event's result. */
export interface StateStep {
  readonly state: StateNode;
  readonly transitions: readonly Transition[];
}

/** All that the canonical form of the world depends on in the run. */
export interface Progress {
  readonly hasOutcome: boolean;
  readonly settled: readonly string[];
  readonly found: readonly string[];
}

/** A state's canonical form, in any world that has these facts. */
export interface Canonical {
  readonly facts: object;
  readonly state: StateNode;
  readonly progress: Progress;
}

function dueOf(memo: Memo, all: readonly Due[]): Due[] {
  return all.map(({ region, at, event, command }) => ({
    region,
    at,
    event: memo.one(event),
    command: command && memo.one(command),
  }));
}

/** A state of the real core. The search meets it with many states of the world, so it remembers what the core decides. */
export class StateNode implements RunState {
  static #made = 0;
  readonly id: number = StateNode.#made++;
  readonly plan: Plan;
  readonly position: Position;
  readonly context: RunContext;
  /** Its canonical form in the world that it was last met with, which is nearly always the only one. */
  canonical: Canonical | undefined;
  progress: Progress | undefined;
  base: RunContext | undefined;
  readonly #memo: Memo;
  readonly #all: Table<StateNode>;
  #due: readonly Due[] | undefined;
  #readings: Readings | undefined;
  /** Each event with its step, and each exchange with its event. */
  #known: readonly unknown[] = noPairs;

  constructor(memo: Memo, { plan, position, context }: RunState, all: Table<StateNode> = new Table()) {
    this.#all = all;
    this.#memo = memo;
    this.plan = plan;
    this.position = position;
    this.context = context;
  }

  /** The one node for all states that have this position, these parts, and the rest of this context. */
  with(position: Position, rest: RunContext, { task, artifacts, resources }: Parts): StateNode {
    const { now, expiresAt, tooLateAt, resolvableAt, cancelled, queue } = rest;
    const context = {
      now,
      expiresAt,
      tooLateAt,
      resolvableAt,
      cancelled,
      queue,
      task,
      artifacts,
      resources,
    } satisfies Required<RunContext>;
    const make = (): StateNode => new StateNode(this.#memo, { plan: this.plan, position, context }, this.#all);
    if (!this.#memo.remembers) return make();
    const keys = [
      position,
      now,
      expiresAt,
      tooLateAt,
      resolvableAt,
      cancelled,
      queue,
      task,
      artifacts,
      ...Object.values(resources),
    ];
    return this.#all.at(keys, make);
  }

  /** The node for a context that was made from this one, and may have new parts. */
  changed(position: Position, context: RunContext): StateNode {
    const memo = this.#memo;
    const { task, artifacts, resources } = this.context;
    const shared: Writable<RunContext> = context;
    const entries: Writable<RunContext['resources']> = context.resources;
    // In place, since each part gives way only to its equal.
    shared.task = memo.ifNew(task, context.task);
    shared.artifacts = memo.ifNew(artifacts, context.artifacts);
    if (entries !== resources)
      for (const name in entries) {
        const entry = entries[name] as ResourceContext;
        if (entry !== resources[name]) entries[name] = memo.one(entry);
      }
    const node = new StateNode(memo, { plan: this.plan, position, context }, this.#all);
    node.base = this.base;
    return node;
  }

  /** What `pending` lists that is due now. */
  get due(): readonly Due[] {
    this.#due ??= this.#memo.of(dueOf, this.#memo.one(pending(this).filter((due) => isDue(due, now))));
    return this.#due;
  }

  get readings(): Readings {
    this.#readings ??= this.#memo.one(readingsOf(this));
    return this.#readings;
  }

  /** Null if the chart refuses the event. */
  after(event: NewEvent): StateStep | null {
    let known = valueAfter<StateStep | null>(this.#known, event);
    if (known === undefined) {
      const result = step(this, event, now);
      known = result && {
        state: this.changed(result.state.position, result.state.context),
        transitions: result.transitions,
      };
      if (this.#memo.remembers) this.#known = this.#known.toSpliced(0, 0, event, known);
    }
    return known;
  }

  eventFor(exchange: Exchange): NewEvent {
    let event = valueAfter<NewEvent>(this.#known, exchange);
    if (event === undefined) {
      event = this.#memo.one(interpret(this, exchange.command, exchange.reply));
      if (this.#memo.remembers) this.#known = this.#known.toSpliced(0, 0, exchange, event);
    }
    return event;
  }
}
