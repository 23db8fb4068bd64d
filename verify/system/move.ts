import type { Fault } from '../../fake-backend/faults.js';
import type { FakeTask } from '../../fake-backend/world-host.js';
import type { Decision } from '../../machines/operator.js';
import type { System } from './system.js';

/** What a move was, for a counterexample's timeline and its scenario. */
export type Note =
  | { readonly kind: 'due' }
  /** A call reached its provider. */
  | { readonly kind: 'call'; readonly on: string; readonly fault?: Fault; readonly task?: FakeTask }
  /** An execute that had reached the host got its reply. */
  | { readonly kind: 'ending'; readonly fault?: Fault; readonly task?: FakeTask }
  | { readonly kind: 'crash'; readonly calls: readonly string[]; readonly fault: Fault }
  | { readonly kind: 'cancel' }
  | { readonly kind: 'world' | 'time'; readonly what: string }
  | { readonly kind: 'operator'; readonly decision: Decision | { readonly do: 'reconcile-usage' } };

/** One thing that can happen next. */
export interface Move {
  /** The region that it concerns, or `run` for all of them. */
  readonly region: string;
  /**
   * `step`: the system's own progress, or a wait that it needs. `stall`: a timer runs out that nothing was waiting for.
   * `advice`: the operator does what the record names. These three are all that `eventually-closed` may use.
   * `choice`: any other decision of the operator or the caller. `fault`: the rest.
   */
  readonly kind: 'step' | 'stall' | 'advice' | 'choice' | 'fault';
  readonly note: Note;
  /** The systems that it passes through, one for each event. None if the core declines it. */
  apply(): readonly System[];
}
