import type { Admission, AppendResult } from './store.js';

/** What admission needs to know of the other runs. */
export interface OtherRuns {
  unconfirmedIn(scope: string): readonly string[];
  committedMicros(): number;
}

/** Why a run that counts for `micros` is kept out, or null if it may start. */
export function refusalOf(admission: Admission, micros: number, others: OtherRuns): AppendResult | null {
  const { scopes, maxUnconfirmed, budgetMicros } = admission;
  if (maxUnconfirmed !== null) {
    for (const scope of scopes) {
      const runIds = others.unconfirmedIn(scope);
      if (runIds.length > maxUnconfirmed) return { status: 'unconfirmed-create', scope, runIds: runIds.toSorted() };
    }
  }
  if (budgetMicros === null) return null;
  const committedMicros = others.committedMicros();
  return committedMicros + micros > budgetMicros ? { status: 'over-budget', committedMicros } : null;
}
