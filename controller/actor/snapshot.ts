import { matchesState, type Snapshot, type StateValue } from 'xstate';
import { type ChartValue, tagsOf } from '../../machines/chart.js';
import type { RunRecord } from '../../projections/record.js';

/** A run actor's snapshot. Its `output` is the record. It never holds the request. */
export type RunSnapshot<Name extends string = string> = Snapshot<RunRecord<Name>> & {
  readonly context: {
    /** Known from the start. After a retry, it is the retry's. */
    readonly runId: string;
    /** Of the last event that moved a region, or 0 until the run is logged. */
    readonly seq: number;
    /** The same as `value`. */
    readonly regions: Partial<ChartValue<Name>>;
  };
  /** The state of each region of the chart. Empty until the run is logged. */
  readonly value: Partial<ChartValue<Name>>;
  /** Whether each of these regions is in this state, as in `{ task: 'running', host: 'present' }`. */
  matches(value: Partial<ChartValue<Name>> | (keyof ChartValue<Name> & string)): boolean;
  /** Whether any region is in a state with this tag. */
  hasTag(tag: 'settled' | 'resting'): boolean;
};

/** The part of a snapshot that is plain data. */
export type PlainSnapshot = Snapshot<RunRecord> & Pick<RunSnapshot, 'context'>;

/**
 * What is added is not enumerable. So no saved snapshot or inspector gets a handle's secrets, and no viewer takes `value`
 * for the state of a machine that it was never sent.
 */
export function snapshotOf(plain: PlainSnapshot, handles: object): RunSnapshot {
  const value = plain.context.regions;
  const methods: Pick<RunSnapshot, 'matches' | 'hasTag'> = {
    matches: (wanted) => matchesState(wanted as StateValue, value as StateValue),
    hasTag: (tag) => tagsOf(value).has(tag),
  };
  const snapshot = { ...plain };
  for (const [name, member] of Object.entries({ value, ...methods, ...handles }))
    Object.defineProperty(snapshot, name, { value: member });
  return snapshot as RunSnapshot;
}
