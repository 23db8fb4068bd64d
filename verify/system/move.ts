import type { Fault } from '../../fake-backend/faults.js';
import type { FakeTask } from '../../fake-backend/world-host.js';
import type { Decision } from '../../machines/operator.js';
import { altered, type System } from './system.js';

/** What a move was, for a counterexample's timeline and its scenario. */
export type Note =
  | { readonly kind: 'due' }
  /** A call reached its provider. */
  | { readonly kind: 'call'; readonly on: string; readonly fault?: Fault; readonly task?: FakeTask }
  /** An execute that had reached the host got its reply. */
  | { readonly kind: 'ending'; readonly fault?: Fault; readonly task?: FakeTask }
  | { readonly kind: 'crash'; readonly calls: readonly string[]; readonly fault: Fault }
  | { readonly kind: 'cancel' }
  /** An interactive task's function ended, as the scenario's `task` would have it. */
  | { readonly kind: 'function'; readonly what: string; readonly task: FakeTask }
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

/** Whether one try more gets over this fault. A task or a command is never resent, nor a create that may have landed. */
export function isPassing(on: string, { fault }: Fault): boolean {
  if (/\.(execute|exec|writeFile)$/.test(on)) return false;
  if (/\.(create|change)$/.test(on)) return fault === 'unavailable';
  return [
    'unavailable',
    'request-lost',
    'response-lost',
    'incomplete',
    'stale-revision',
    'corrupt',
    'other-instance',
  ].includes(fault);
}

/** Makes a move, and notes in each system what has gone wrong so far. */
export function withTrouble({ kind, note, apply }: Move): readonly System[] {
  if (kind === 'step' || (kind === 'choice' && note.kind === 'due')) return apply();
  const passing = note.kind === 'call' && note.fault !== undefined && isPassing(note.on, note.fault);
  return apply().map((system) => {
    if (system.trouble === 'other') return system;
    const hasTries = system.state.plan.inventory.every(({ tries }) => tries > 1);
    return altered(system, { trouble: passing && hasTries && system.trouble === 'none' ? 'passing' : 'other' });
  });
}
