import type { RunRecord } from '../../projections/record.js';
import { type OpenResource, openResourcesOf } from './open-resources.js';

/**
 * The most runs that are remembered as left open. Another process may close such a run without telling this one, so
 * they could pile up.
 */
export const maxRunsLeftOpen = 10_000;

/** The open runs that this process knows of by itself: those it drives, and those it left open. */
export class KnownRuns {
  readonly #driven = new Map<string, () => RunRecord | undefined>();
  readonly #leftOpen = new Map<string, readonly OpenResource[]>();

  /** Call what it returns when the driver stops. */
  drive(runId: string, recordNow: () => RunRecord | undefined): () => void {
    this.#leftOpen.delete(runId);
    this.#driven.set(runId, recordNow);
    return () => {
      // A driver that lost its lease may stop after the next one has begun.
      if (this.#driven.get(runId) !== recordNow) return;
      this.#driven.delete(runId);
      const record = recordNow();
      const open = record ? openResourcesOf(record) : [];
      if (open.length > 0 && this.#leftOpen.size < maxRunsLeftOpen) this.#leftOpen.set(runId, open);
    };
  }

  /** A copy, since runs start and stop while it is counted. */
  openResources(): OpenResource[] {
    const driven = [...this.#driven.values()].flatMap((recordNow) => recordNow() ?? []);
    return [...driven.flatMap(openResourcesOf), ...[...this.#leftOpen.values()].flat()];
  }
}
