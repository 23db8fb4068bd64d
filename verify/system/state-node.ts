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
import type { Writable } from '../../util/writable.js';
import { type Readings, readingsOf } from '../checks/readings.js';
import type { Memo } from './memo.js';
import { noPairs, valueAfter } from './table.js';
import { now } from './time.js';

/** A reply, with the command that it answers. */
export interface Exchange {
  readonly command: Command;
  readonly reply: Reply;
}

/** All that the canonical form of the world depends on in the run. */
export interface Progress {
  readonly hasOutcome: boolean;
  readonly settled: readonly string[];
  readonly found: readonly string[];
}

function progressOf({ position, context: { resources } }: RunState): Progress {
  const names = Object.keys(resources);
  return {
    hasOutcome: position.is('task', 'settled'),
    settled: names.filter((name) => position.is(name, 'settled')),
    found: names.filter((name) => resources[name]?.id !== null),
  };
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
  /** The context of the last canonical state on the way here. A part that is still the same needs no rounding. */
  readonly base: RunContext | undefined;
  /** The regions that moved, if an event led here. */
  readonly transitions: readonly Transition[] | undefined;
  /** Its canonical form, and the facts of the world that this was found for. They are nearly always the same. */
  canonical: StateNode | undefined;
  canonicalFor: object | undefined;
  readonly #memo: Memo;
  #due: readonly Due[] | undefined;
  #readings: Readings | undefined;
  #progress: Progress | undefined;
  /** Each event with the state after it, and each exchange with its event. */
  #known: readonly unknown[] = noPairs;

  constructor(
    memo: Memo,
    { plan, position, context }: RunState,
    base?: RunContext,
    transitions?: readonly Transition[],
  ) {
    this.#memo = memo;
    this.plan = plan;
    this.position = position;
    this.context = context;
    this.base = base;
    this.transitions = transitions;
  }

  /** The node for a state that was made from this one. Each new part gives way to the one object for its equals. */
  changed(state: RunState, transitions?: readonly Transition[]): StateNode {
    const memo = this.#memo;
    const { task, artifacts, resources } = this.context;
    const context: Writable<RunContext> = state.context;
    const entries: Writable<RunContext['resources']> = context.resources;
    context.task = memo.ifNew(task, context.task);
    context.artifacts = memo.ifNew(artifacts, context.artifacts);
    if (entries !== resources) {
      for (const name in entries) {
        const entry = entries[name] as ResourceContext;
        if (entry !== resources[name]) entries[name] = memo.one(entry);
      }
    }
    return new StateNode(memo, state, this.base, transitions);
  }

  /** What `pending` lists that is due now. */
  get due(): readonly Due[] {
    this.#due ??= this.#memo.of(dueOf, this.#memo.one(pending(this).filter((due) => isDue(due, now))));
    return this.#due;
  }

  get progress(): Progress {
    this.#progress ??= this.#memo.one(progressOf(this));
    return this.#progress;
  }

  get readings(): Readings {
    this.#readings ??= this.#memo.one(readingsOf(this));
    return this.#readings;
  }

  /** Null if the chart refuses the event. */
  after(event: NewEvent): StateNode | null {
    let known = valueAfter<StateNode | null>(this.#known, event);
    if (known === undefined) {
      const result = step(this, event, now);
      known = result && this.changed(result.state, result.transitions);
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
