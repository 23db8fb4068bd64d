/** Pauses that grow from `firstMs` by `factor` (default 2) each time, up to `maxMs`. */
export interface Backoff {
  readonly firstMs: number;
  readonly maxMs: number;
  readonly factor?: number;
  /** The share of each pause that may be left out, from 0 to 1, so that many callers do not retry in step. */
  readonly jitter?: number;
}

/** The pause after `earlier` pauses in a row. `random`, from 0 to 1, only matters where there is jitter. */
export function backoffMs({ firstMs, maxMs, factor = 2, jitter = 0 }: Backoff, earlier: number, random = 1): number {
  return Math.round(Math.min(firstMs * factor ** earlier, maxMs) * (1 - jitter * (1 - random)));
}
