import type { CallName, Command } from '../events/command.js';
import type { NewEvent, RunEvent } from '../events/event.js';
import type { FakeFile } from '../fake-backend/provider-state.js';
import type { RunState } from '../machines/state.js';
import type { RunRecord } from '../projections/record.js';
import type { Readings } from './checks/readings.js';
import type { Truth } from './truth.js';

/** One moment of a run, as an invariant sees it. */
export interface Moment {
  readonly state: RunState;
  readonly record: RunRecord;
  /** The record one step earlier. */
  readonly before: RunRecord;
  readonly truth: Truth;
  /** The lifetime has ended. */
  readonly expired: boolean;
  /** The event of this step, if it had one. */
  readonly event?: NewEvent | undefined;
  /** The call of this step, if it is one that can change the world. */
  readonly effect?:
    | { readonly resource: string; readonly call: CallName; readonly intentCommitted: boolean }
    | undefined;
  /** @internal */
  readonly readings: Readings;
  /** @internal What only a search of the closed system knows. */
  readonly search?: {
    /** The call that this step sends. */
    readonly command: Command | undefined;
    /** The deadline and its grace no longer fit before expiry. */
    readonly tooLate: boolean;
    /** What has gone wrong so far. `passing` is one fault that a retry gets over. */
    readonly trouble: 'none' | 'passing' | 'other';
  };
  /** @internal What only a run of the real controller has: every event so far, with its real time. */
  readonly log?: readonly RunEvent[];
  /** @internal The hash that a file has when it arrives whole. */
  digestOf(file: FakeFile): string;
}

/** @internal A moment without the run's context. The built-in invariants see no more, so many moments are one to them. */
export type BareMoment = Omit<Moment, 'state'> & { readonly state: Omit<RunState, 'context'> };
