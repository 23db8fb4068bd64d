import { type Command, changesWorld } from '../../events/command.js';
import type { NewEvent } from '../../events/event.js';
import type { Plan } from '../../events/request.js';
import type { World } from '../../fake-backend/provider-state.js';
import { wordFor } from '../../fake-backend/world-host.js';
import type { Readings } from '../checks/readings.js';
import { type BareInvariant, invariants as builtIn, type Invariant, intents } from '../invariants.js';
import type { Moment } from '../moment.js';
import type { Violation } from '../monitor.js';
import { type ControllerSide, type Truth, truthOf } from '../truth.js';
import type { Memo } from './memo.js';
import type { ProjectionStep } from './projection-node.js';
import type { System } from './system.js';
import { Table } from './table.js';
import { now } from './time.js';

const none: readonly Violation[] = [];

function truthIn(memo: Memo, plan: Plan, side: ControllerSide, world: World): Truth {
  return memo.one(truthOf(world, plan, now, side));
}

function effectOf({ resource, call }: Command, { type }: NewEvent): Moment['effect'] {
  const types = intents[call];
  return types && { resource, call, intentCommitted: changesWorld(call) && types.includes(type) };
}

/** What a moment is made of, beside the run's state. */
type Rest = [
  trouble: System['trouble'],
  expired: boolean,
  tooLate: boolean,
  command: Command | undefined,
  readings: Readings,
  truth: Truth,
  step: ProjectionStep,
];

function momentOf<State>(
  state: State,
  [trouble, expired, tooLate, command, readings, truth, { before, event, after }]: Rest,
): Omit<Moment, 'state'> & { readonly state: State } {
  const effect = command && event && effectOf(command, event);
  const search = { command, tooLate, trouble };
  return { state, record: after, before, truth, expired, event, effect, readings, search, digestOf: wordFor };
}

function violationsOf<Seen>(
  invariants: readonly { readonly name: string; check(moment: Seen): string | undefined }[],
  moment: Seen,
): readonly Violation[] {
  let found = none;
  for (const invariant of invariants) {
    const message = invariant.check(moment);
    if (message !== undefined) found = [...found, { invariant: invariant.name, message }];
  }
  return found;
}

/** Checks invariants on the systems of one search. Many systems look the same to the built-in ones, which are then asked once. */
export class Checker {
  readonly #builtIn: readonly BareInvariant[];
  readonly #others: readonly Invariant[];
  readonly #found = new Table<readonly Violation[]>();

  constructor(invariants: readonly Invariant[]) {
    this.#builtIn = builtIn.filter((invariant) => invariants.includes(invariant));
    this.#others = invariants.filter((invariant) => !this.#builtIn.some((one) => one === invariant));
  }

  violationsAt({ memo, state, projection, world, side, trouble, last }: System): readonly Violation[] {
    if (last?.refused) {
      return [
        { invariant: 'projections-agree', message: `the core asks for ${last.event.type}, which its chart refuses` },
      ];
    }
    if (this.#builtIn.length + this.#others.length === 0) return none;
    const { plan, position, context, readings } = state;
    const truth = memo.of(truthIn, plan, side, world);
    const step = last?.projected ?? projection.unchanged;
    const [expired, tooLate] = [context.expiresAt <= now, context.tooLateAt <= now];
    const rest: Rest = [trouble, expired, tooLate, last?.command, readings, truth, step];
    const found = this.#found.at([position, trouble, expired, tooLate, last?.command, readings, truth, step.id], () =>
      violationsOf(this.#builtIn, momentOf({ plan, position }, rest)),
    );
    return this.#others.length === 0 ? found : [...found, ...violationsOf(this.#others, momentOf(state, rest))];
  }
}
